//! `--kernel` and `--ignorelist`.

use pretty_assertions::assert_eq;

use crate::support::{Module, Producer, minimal_text};
use crate::{assert_mentions, attempt, kinds, minimal};

const ARITHMETIC: [&str; 2] = ["--sanitize", "signed-integer-overflow,integer-divide-by-zero"];
/// The callee's site and the kernel's, in `modules/minimal.spvasm`.
const DIVISION: &str = "divrem-overflow";
const SUM: &str = "add-overflow";

fn list_file(text: &str) -> tempfile::NamedTempFile {
    let file = tempfile::NamedTempFile::with_suffix(".ignore").unwrap();
    std::fs::write(&file, text).unwrap();
    file
}

fn left_by(module: &Module, list: &str) -> Vec<String> {
    let file = list_file(list);
    kinds(&module.rewrite(&[&ARITHMETIC[..], &["--ignorelist", file.path().to_str().unwrap()]].concat()))
}

#[test]
fn kernels_are_chosen_by_glob_with_their_callees() {
    let source = "int share(int parts) { return 840u / parts; }
        kernel void blur_x(global int *a) { *a = share(*a); }
        kernel void blur_y(global int *a) { *a = *a * 3; }
        kernel void sharpen(global int *a) { *a = *a + 3; }";
    let module = Producer::TranslatorO0.compile_text(source, &[]);
    let chosen = |options: &[&str]| kinds(&module.rewrite(&[&ARITHMETIC, options].concat()));
    assert_eq!(chosen(&["--kernel", "blur_*"]), [DIVISION, "mul-overflow"]);
    assert_eq!(chosen(&["--kernel", "sharpen", "--kernel", "*_[y]"]), ["mul-overflow", SUM]);
}

#[test]
fn a_glob_that_matches_no_kernel_is_not_silent() {
    assert_mentions(&attempt(&minimal(), &["--kernel", "entyr*"]).stderr, &["entyr*"]);
}

#[test]
fn functions_and_files_are_ignored() {
    let module = minimal();
    assert_eq!(left_by(&module, ""), [DIVISION, SUM]);
    assert_eq!(left_by(&module, "fun:callee_name"), [SUM]);
    assert_eq!(left_by(&module, "fun:entry_*"), [DIVISION]);
    assert_eq!(left_by(&module, "fun:callee"), [DIVISION, SUM], "a pattern must match the whole name");
    assert_eq!(left_by(&module, "src:*file_name.cl"), [""; 0]);
    assert_eq!(left_by(&module, "src:other.cl\ntype:Unrelated\nglobal:unrelated"), [DIVISION, SUM]);
}

#[test]
fn a_star_crosses_folders() {
    let module = Module::assemble(&minimal_text().replace("file_name.cl", "/opt/vendor/include/deep/math.h"));
    assert_eq!(left_by(&module, "src:*/vendor/*"), [""; 0]);
}

#[test]
fn sections_name_checks_and_groups() {
    let module = minimal();
    assert_eq!(left_by(&module, "[integer-divide-by-zero]\nfun:*"), [SUM]);
    assert_eq!(left_by(&module, "[{shift,signed-integer-overflow}]\nsrc:*"), [DIVISION]);
    assert_eq!(left_by(&module, "[address]\nfun:*\n[undefined]\nfun:callee_name"), [SUM]);
    assert_eq!(left_by(&module, "src:*\nfun:*\n[cfi-icall]\nfun:*"), [""; 0]);
}

#[test]
fn a_list_saved_on_windows() {
    let list = "\u{feff}# Known faults\r\n\r\n  [integer-divide-by-zero]  \r\n\tfun:callee_name \r\n";
    assert_eq!(left_by(&minimal(), list), [SUM]);
    assert_eq!(left_by(&minimal(), "\u{feff}fun:callee_name"), [SUM]);
}

#[test]
fn cpp_names_match_mangled_and_demangled() {
    let text = minimal_text().replace("callee_name", "_ZN4demo5shareEjj").replace("entry_name", "_ZTSN4demo4BlurE");
    let module = Module::assemble(&text);
    assert_eq!(left_by(&module, "fun:_ZN4demo5share*"), [SUM]);
    assert_eq!(left_by(&module, "fun:demo::share*"), [SUM]);
    assert_eq!(kinds(&module.rewrite(&[&ARITHMETIC[..], &["--kernel", "*demo::Blur*"]].concat())), [DIVISION, SUM]);
}

#[test]
fn a_broken_list_is_refused_with_its_line() {
    for broken in ["callee_name", "[unclosed", "fun:[a-"] {
        let file = list_file(&format!("# fine\n{broken}\n"));
        let path = file.path().to_str().unwrap();
        assert_mentions(&attempt(&minimal(), &["--ignorelist", path]).exits_with(1).stderr, &[path, "line 2"]);
    }
    assert_mentions(&attempt(&minimal(), &["--ignorelist", "absent.txt"]).exits_with(1).stderr, &["absent.txt"]);
}

#[test]
fn a_section_that_names_no_check_gets_a_warning_unless_it_is_clangs() {
    let said_about = |section: &str| {
        let file = list_file(&format!("# known\r{section}\rfun:*\r"));
        attempt(&minimal(), &["--ignorelist", file.path().to_str().unwrap()]).success().stderr
    };
    assert_mentions(&said_about("[buffer-overflow]"), &[".ignore: line 2", "write `[buffer-bounds]`"]);
    assert_mentions(&said_about("[null|shfit]"), &["`shfit`", "did you mean `[shift]`?"]);
    for known in
        ["[cfi-icall|vptr]", "[{memory,Shift}]", "[unsigned-integer-overflow]", "[shift-{base,exponent}]", "[a*]"]
    {
        assert!(!said_about(known).contains(".ignore"), "{known}");
    }
}
