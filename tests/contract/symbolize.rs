//! `symbolize` as the step that fails a build: its exit status, folders of modules, and logs as people save them.

use std::fs;
use std::path::Path;
use std::process::Command;

use pretty_assertions::assert_eq;
use spirv_san::SiteTable;

use crate::support::{Finished, Module, Run, minimal_text, spirv_san};
use crate::{assert_mentions, minimal};

const PLACE: &str = " in callee_name at file_name.cl:12:34 (kernel entry_name)";

fn report_of(module: &Module) -> String {
    let site = &SiteTable::read(module.bytes()).unwrap().unwrap().sites[0];
    format!("ubsan: {} by {:#x} at gid=[1,0,0] lid=[7,0,0]", site.kind, site.caller)
}

fn symbolize(modules: &Path, log: impl AsRef<[u8]>) -> Finished {
    spirv_san().arg("symbolize").arg(modules).args(["--error-exitcode", "66"]).run_with_input(log.as_ref())
}

#[test]
fn any_report_gives_the_status_and_other_text_does_not() {
    let module = minimal().rewrite(&[]);
    let faulty = [
        &report_of(&module),
        "ubsan: sub-overflow by 0x4 at gid=[0,0,0] lid=[0,0,0]\n",
        "ubsan: too many errors\n",
        "step 3: ubsan: add-overflow by 0x5a4 at gid=[1,\n0,0] lid=[7,0,0]\n",
    ];
    for log in faulty {
        symbolize(module.path(), log).exits_with(66);
        spirv_san().arg("symbolize").arg(module.path()).run_with_input(log.as_bytes()).success();
    }
    for log in ["", "0 3 6 9\n", "ubsan: enabled\nsorted by 0x10\n"] {
        assert_eq!(symbolize(module.path(), log).success().stdout, log);
    }
}

#[test]
fn an_abort_message_gives_the_status() {
    let module = minimal().rewrite(&[]);
    let mut command = spirv_san();
    command.arg("symbolize").arg(module.path()).args(["--input", "device-fault", "--error-exitcode", "3"]);
    let trap = [4u32, 0, 20, 0].map(u32::to_le_bytes).concat();
    command.run_with_input(&trap).exits_with(3);
    command.run_with_input(&[]).success();
}

#[test]
fn a_log_is_read_however_it_was_saved() {
    let module = minimal().rewrite(&[]);
    let report = report_of(&module);
    let text = format!("é\r\n{report}\r\n");
    let marked = format!("\u{feff}{text}");
    let logs: [Vec<u8>; 8] = [
        marked.clone().into(),
        marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        text.replace('\n', "").into(),
        format!("2030-01-02T03:04:05Z 7: \x1b[31m{report}\x1b[0m\n").into(),
        report.replace("ubsan", "\x1b[01;31m\x1b[Kubsan\x1b[m\x1b[K").into(),
        format!("{report}{PLACE}\n").into(),
    ];
    for log in logs {
        let printed = symbolize(module.path(), log).exits_with(66).stdout;
        assert_mentions(&printed, &[&format!("{report}{PLACE}")]);
        assert_eq!(printed.matches(PLACE).count(), 1, "{printed}");
    }

    let packed = Command::new("gzip").run_with_input(text.as_bytes()).success().stdout_bytes;
    assert_mentions(&symbolize(module.path(), packed).exits_with(1).stderr, &["compressed"]);
}

#[test]
fn a_reader_that_stops_early_does_not_hide_a_later_report() {
    let module = minimal().rewrite(&[]);
    let log = "a line\n".repeat(100_000) + &report_of(&module);
    let mut shell = Command::new("bash");
    shell.args(["-o", "pipefail", "-c", r#""$0" symbolize "$1" --error-exitcode 66 | head -n 1"#]);
    shell.arg(env!("CARGO_BIN_EXE_spirv-san")).arg(module.path());
    assert_eq!(shell.run_with_input(log.as_bytes()).exits_with(66).stdout, "a line\n");
}

#[test]
fn a_folder_is_searched_at_any_depth_and_shows_each_candidate_once() {
    let first = minimal().rewrite(&[]);
    let same_offset = Module::assemble(&minimal_text().replace("file_name", "next_name")).rewrite(&[]);
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir_all(folder.path().join("deep/deeper")).unwrap();
    fs::write(folder.path().join("plain.spv"), minimal().bytes()).unwrap();
    fs::write(folder.path().join("notes.txt"), "no module").unwrap();
    assert_mentions(&symbolize(folder.path(), "").exits_with(1).stderr, &["no module in this folder"]);

    fs::write(folder.path().join("a.spv"), first.bytes()).unwrap();
    fs::write(folder.path().join("copy.spv"), first.bytes()).unwrap();
    fs::write(folder.path().join("deep/deeper/b.bin"), same_offset.bytes()).unwrap();
    let report = report_of(&first);
    let finished = symbolize(folder.path(), &report).exits_with(66);
    assert_eq!(finished.stdout, format!("{report}{PLACE} or{}", PLACE.replace("file_name", "next_name")));
    assert_eq!(finished.stderr, "");

    fs::write(folder.path().join("cut.spv"), &first.bytes()[..30]).unwrap();
    let finished = symbolize(folder.path(), report.replace("divrem", "sub")).exits_with(66);
    assert_mentions(&finished.stdout, &["no such site in these modules"]);
    assert_mentions(&finished.stderr, &["warning", "cut.spv"]);
}
