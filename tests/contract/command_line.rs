//! Options, exit statuses, and where the bytes come from and go.

use std::fs;

use pretty_assertions::assert_eq;

use crate::support::{Module, Producer, Run, fixture, spirv_san, tool};
use crate::{assert_mentions, attempt, kinds, minimal};

#[test]
fn files_and_standard_streams_give_the_same_bytes() {
    let input = minimal();
    let folder = tempfile::tempdir().unwrap();
    let output = folder.path().join("out.spv");
    let to_file = spirv_san().arg(input.path()).arg("-o").arg(&output).run().success();
    assert_eq!((to_file.stdout.as_str(), to_file.stderr.as_str()), ("", ""));
    let piped = spirv_san().args(["-", "-o", "-"]).run_with_input(input.bytes()).success();
    assert!(piped.stdout_bytes == fs::read(output).unwrap());
    assert!(piped.stdout_bytes != input.bytes());
}

#[test]
fn the_output_may_be_the_input() {
    let module = minimal();
    let expected = module.rewrite(&[]);
    spirv_san().arg(module.path()).arg("-o").arg(module.path()).run().success();
    assert!(fs::read(module.path()).unwrap() == expected.bytes());
    // The second rewrite is refused, and must leave the file as it is.
    spirv_san().arg(module.path()).arg("-o").arg(module.path()).run().exits_with(1);
    assert!(fs::read(module.path()).unwrap() == expected.bytes());
}

#[test]
fn an_output_link_is_written_through() {
    let folder = tempfile::tempdir().unwrap();
    let link = folder.path().join("link.spv");
    let target = folder.path().join("target.spv");
    fs::write(&target, "old").unwrap();
    std::os::unix::fs::symlink(&target, &link).unwrap();
    spirv_san().arg(minimal().path()).arg("-o").arg(&link).run().success();
    assert!(link.is_symlink() && fs::read(target).unwrap() == minimal().rewrite(&[]).bytes());
}

#[test]
fn bad_usage_exits_with_2() {
    spirv_san().run().exits_with(2);
    spirv_san().arg(minimal().path()).run().exits_with(2);
    for options in [["--on-error", "ignore"], ["--abort", "never"], ["--check-at", "noon"], ["--sanitize", "bound"]] {
        assert_mentions(&attempt(&minimal(), &options).exits_with(2).stderr, &[options[1]]);
    }
}

#[test]
fn checks_that_a_rewrite_cannot_add_are_refused_with_a_hint() {
    for (check, hint) in [("memory", "uninit"), ("address", "run"), ("undefined,use-after-free", "run")] {
        let refusal = attempt(&minimal(), &["--sanitize", check]);
        assert!(matches!(refusal.status.code(), Some(1 | 2)) && refusal.stdout.is_empty(), "{check} was accepted");
        assert_mentions(&refusal.stderr, &[hint]);
    }
}

#[test]
fn sanitize_and_no_sanitize_choose_the_checks() {
    let chosen = |options: &[&str]| kinds(&minimal().rewrite(options));
    assert_eq!(chosen(&[])[..3], ["divrem-overflow", "add-overflow", "type-mismatch"]);
    assert_eq!(chosen(&["--sanitize", "undefined"]), chosen(&[]));
    assert_eq!(chosen(&["--sanitize", "signed-integer-overflow"]), ["add-overflow"]);
    assert_eq!(chosen(&["--sanitize", "shift,integer-divide-by-zero"]), ["divrem-overflow"]);
    assert_eq!(chosen(&["--no-sanitize", "null,alignment,integer-divide-by-zero"]), ["add-overflow"]);
    assert_eq!(chosen(&["--no-sanitize", "undefined"]), [""; 0]);
}

#[test]
fn float_division_is_checked_only_on_request() {
    let module = Producer::TranslatorO2.compile(&fixture("checks/float-divide-by-zero/divisions.cl"), &[]);
    assert!(!kinds(&module.rewrite(&[])).contains(&"divrem-overflow".into()));
    assert_eq!(kinds(&module.rewrite(&["--sanitize", "float-divide-by-zero"])), ["divrem-overflow"; 2]);
}

#[test]
fn an_emulated_trap_warns_that_nobody_will_hear() {
    let finished = attempt(&minimal(), &["--on-error", "trap", "--abort", "emulate"]).success();
    assert_mentions(&finished.stderr, &["warning", "trap"]);
}

#[test]
fn missing_no_wrap_decorations_warn_with_the_compiler_flag() {
    let source = fixture("checks/signed-integer-overflow/arithmetic.cl");
    let mut clang = tool("clang-23");
    let without = clang.args(["--target=spirv64", "-O0", "-c", "-o", "-"]).arg(&source).run().success().stdout_bytes;
    let warned = attempt(&Module::from_bytes(without), &[]).success();
    assert_mentions(&warned.stderr, &["--spirv-ext=+SPV_KHR_no_integer_wrap_decoration"]);
    for producer in Producer::ALL {
        let stderr = attempt(&producer.compile(&source, &[]), &[]).success().stderr;
        assert!(!stderr.contains("no_integer_wrap"), "{producer}: {stderr}");
    }
}

#[test]
fn several_inputs_go_to_a_folder_or_none_does() {
    let folder = tempfile::tempdir().unwrap();
    let module = crate::minimal();
    for (name, bytes) in [("a.spv", module.bytes()), ("b.spv", module.bytes()), ("bad.spv", b"text")] {
        std::fs::write(folder.path().join(name), bytes).unwrap();
    }
    let run = |words: &str| spirv_san().current_dir(&folder).args(words.split(' ')).run();
    assert_mentions(&run("a.spv bad.spv -o out/").exits_with(1).stderr, &["bad.spv"]);
    assert_mentions(&run("a.spv b.spv -o out").exits_with(2).stderr, &["FOLDER/"]);
    assert_mentions(&run("a.spv ./a.spv -o out/").exits_with(2).stderr, &["out/a.spv"]);
    assert_mentions(&run("a.spv - -o out/").exits_with(2).stderr, &["no name"]);
    assert!(!folder.path().join("out").exists());

    assert_mentions(&run("a.spv b.spv -o out/ --stats").success().stdout, &["a.spv\n", "\n\nb.spv\n"]);
    for name in ["out/a.spv", "out/b.spv"] {
        assert!(std::fs::read(folder.path().join(name)).unwrap() == module.rewrite(&[]).bytes());
    }
}
