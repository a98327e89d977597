//! Keeps every check honest: it has its twins, and it alone finds its fault, on the second runtime too.

use libtest_mimic::Trial;

use crate::fixtures::{read_folder, run_first_case_alone};
use crate::support::{Runtime, check_names, fixture};

pub fn trials() -> Vec<Trial> {
    let trials = check_names().into_iter().flat_map(|check| {
        let name = check.clone();
        [
            crate::trial(format!("checks::{check}::has-twins"), move || has_twins(&name)),
            crate::trial(format!("checks::{check}::alone::pocl"), move || {
                run_first_case_alone(read_folder(&format!("checks/{check}")).remove(0), &check, Runtime::Pocl);
            }),
        ]
    });
    trials.collect()
}

fn has_twins(check: &str) {
    let folder = format!("checks/{check}");
    assert!(fixture(&folder).is_dir(), "the check needs a faulty kernel and its clean twin in spirv-fixtures/{folder}");
    for file in read_folder(&folder) {
        assert!(file.faults().any(|fault| fault.twin.is_some()), "{} has no `twin:`", file.path.display());
    }
}
