//! What must hold for every check: it has a faulty and a clean twin, it finds its fault with no other check on (also on
//! PoCL), and its sites are the same whichever other check is left out. For the checks that need a host,
//! tests/hosted.rs tests the last of these.

use std::collections::BTreeSet;

use libtest_mimic::Trial;
use spirv_san::{CheckSet, Options, rewrite};

use crate::fixtures::{compile, read_folder, run_first_case_alone};
use crate::support::{Module, Producer, Run, Runtime, fixture, minimal_text, spirv_san};

/// A test of the check with the given name.
type Test = fn(&str);

pub fn trials() -> Vec<Trial> {
    let mut trials = Vec::new();
    let tests: [(&str, Test); 3] =
        [("needs-no-other", needs_no_other), ("has-twins", has_twins), ("alone::pocl", works_alone)];
    for check in check_names() {
        for (name, test) in tests {
            let check = check.clone();
            trials.push(crate::trial(format!("checks::{check}::{name}"), move || test(&check)));
        }
    }
    trials
}

/// Every check that `--help` names and that works without the host.
fn check_names() -> BTreeSet<String> {
    let module = Module::assemble(&minimal_text());
    let is_accepted = |checks: &CheckSet| {
        let mut options = Options::default();
        options.checks = *checks;
        rewrite(module.bytes(), &options).is_ok()
    };
    let help = spirv_san().arg("--help").run().success().stdout;
    let named = help.split_whitespace().filter_map(|word| word.parse().ok()).filter(is_accepted);
    let names: BTreeSet<String> = named.flat_map(CheckSet::names).map(String::from).collect();
    assert!(names.contains("float-divide-by-zero"), "`--help` no longer lists the checks");
    names
}

fn works_alone(check: &str) {
    run_first_case_alone(read_folder(&format!("checks/{check}")).remove(0), check, Runtime::Pocl);
}

fn has_twins(check: &str) {
    let folder = format!("checks/{check}");
    assert!(fixture(&folder).is_dir(), "the check needs a faulty kernel and its clean twin in spirv-fixtures/{folder}");
    for file in read_folder(&folder) {
        assert!(file.faults().any(|fault| fault.twin.is_some()), "{} has no `twin:`", file.path.display());
    }
}

fn needs_no_other(check: &str) {
    let names = check_names();
    let all: CheckSet = Vec::from_iter(names.iter().cloned()).join(",").parse().unwrap();
    for file in read_folder(&format!("checks/{check}")) {
        let module = compile(&file, (!file.is_assembly()).then_some(Producer::TranslatorO0));
        let sites_with = |checks| {
            let mut options = Options::default();
            options.checks = checks;
            let sites = rewrite(module.bytes(), &options).unwrap().sites.unwrap().sites;
            let own = sites.into_iter().filter(|site| *site.check == *check);
            own.map(|site| (site.caller, site.kind, site.operation)).collect::<Vec<_>>()
        };
        let expected = sites_with(all);
        assert!(!expected.is_empty(), "{} has no site", file.path.display());
        for other in names.iter().filter(|&other| other != check) {
            let sites = sites_with(all.without(other.parse().unwrap()));
            assert_eq!(sites, expected, "{}, without `{other}`", file.path.display());
        }
    }
}
