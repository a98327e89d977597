//! `buffer-access`, `aliasing` and `command-race`: the bytes that launches and other commands really touch.

use pretty_assertions::assert_eq;
use serde_json::{Value, json};

use crate::bench::{Bench, FOUND, assert_has};
use crate::support::Run;

#[test]
fn flags_mappings_and_restrict_are_judged_by_the_accesses_that_happen() {
    let bench = Bench::new("touches");
    let expected = [
        "access-violation line 3 x8",
        "mapped-buffer line 3 x2",
        "access-violation line 4 x7",
        "mapped-buffer line 4 x1",
        "aliased-arguments line 7 x16",
        "aliased-arguments line 9 x31",
        "access-violation line 12 x16",
        "mapped-buffer line 12 x1",
        "aliased-arguments line 18 x1",
    ];
    for form in ["spirv", "opencl-c"] {
        let finished = bench.checked(&format!("--emit {form}"), "arguments").run().exits_with(FOUND);
        assert_eq!(finished.stdout, "the write has happened: 1\n");
        // Which access to the image comes second is up to the driver.
        let of_image = |found: String| match found.split_once(" x") {
            Some(("aliased-arguments line 9" | "aliased-arguments line 10", _)) => expected[5].to_owned(),
            _ => found,
        };
        let mut found: Vec<_> = bench.findings().into_iter().map(of_image).collect();
        found.sort_by_cached_key(|found| expected.iter().position(|known| known == found));
        assert_eq!(found, expected, "{form}");
    }
    assert_has(bench.report(), "argument 1 (`to`), which the launch also reads through argument 0 (`from`)");
    bench.finds("arguments fixed", &[]);
    assert_eq!(bench.mocked("late-destructors", "", "reused").run().success().stdout, "reused: 1\n");
}

#[test]
fn only_a_launch_that_may_be_at_fault_gets_their_tests() {
    let bench = Bench::new("touches");
    let builds = |options| {
        let log = bench.checked(options, "harmless").env("SPIRV_SAN_VARIANTS", "log").run().success().stderr;
        log.lines().filter(|line| line.contains("variant of") || line.starts_with("    ")).map(String::from).collect()
    };
    let without: Vec<_> = builds("--no-sanitize buffer-access,aliasing");
    assert!(!without.is_empty());
    // The second run takes the very same builds from the cache.
    let loaded: Vec<_> = without.iter().map(|line| line.replace("built", "loaded")).collect();
    assert_eq!(builds("--sanitize undefined,address,command-race"), loaded);
}

#[test]
fn commands_race_only_where_their_bytes_collide_and_nothing_orders_them() {
    let bench = Bench::new("touches");
    bench.checked("--sanitize command-race", "commands").run().exits_with(FOUND);
    let report = bench.report();
    let findings = report["findings"].as_array().unwrap();
    let brief = |found: &Value| {
        let (commands, bytes) = found["message"].as_str().unwrap().split_once(", and nothing orders the two").unwrap();
        format!("{commands}{bytes} x{}", found["count"])
    };
    let mut found: Vec<_> = findings.iter().map(brief).collect();
    found.sort();
    let expected = [
        "`clEnqueueCopyBufferRect` reads what `clEnqueueWriteBufferRect` writes: 4 bytes at offset 4 x1",
        "`clEnqueueCopyBuffer` reads what `clEnqueueUnmapMemObject` writes: 4 bytes at offset 0 x1",
        "`clEnqueueFillBuffer` writes what kernel `copy` writes: \
         4 bytes at offset 4 of the memory behind argument 1 (`to`) of `copy` x5",
        "`clEnqueueReadBuffer` reads what kernel `shift` writes: \
         4 bytes at offset 60 of the memory behind argument 1 of `shift` x1",
        "`clEnqueueReadImage` reads what kernel `dim` writes: texels of the image in argument 1 (`to`) of `dim` x1",
        "`clEnqueueWriteBuffer` reads what `clEnqueueReadBuffer` writes: 4 bytes of the host's memory x1",
        "kernel `by_value` writes what kernel `by_value` writes: 4 bytes at offset 0 x1",
        "kernel `copy` reads what kernel `copy` writes: \
         4 bytes at offset 8 of the memory behind argument 0 (`from`) of `copy` x2",
    ];
    assert_eq!(found, expected);
    let of_kernels = findings.iter().find(|found| brief(found) == expected[7]).unwrap();
    assert_eq!([&of_kernels["location"]["line"], &of_kernels["other"]["location"]["line"]], [3, 4]);
    assert_has(&of_kernels["help"], "their queue is out of order");

    bench.checked("--sanitize command-race", "commands fixed").run().success();
    assert_eq!(bench.report()["warnings"], json!([]));
    bench.checked("--sanitize command-race --max-shadow 0", "commands fixed").run().success();
    assert_has(&bench.report()["warnings"], "cannot tell whether kernel `by_value` and kernel `by_value`");
}

#[test]
fn among_too_many_allocations_those_that_a_kernel_declares_are_followed() {
    let bench = Bench::new("touches");
    bench.checked("--sanitize command-race", "crowded").run().exits_with(FOUND);
    assert_has(&bench.report()["findings"], "`clEnqueueSVMMemFill` writes what kernel `loaded` writes");
    bench.checked("--sanitize command-race", "crowded fixed").run().success();
    assert_has(&bench.report()["warnings"], "at most 256 are followed");
}

#[test]
fn kernels_race_in_an_image_only_where_their_texels_collide() {
    let bench = Bench::new("touches");
    let run = |options: &str, case: &str| {
        bench.checked(&format!("--sanitize command-race {options}"), &format!("texels {case}")).run()
    };
    for (options, case, line) in
        [("", "1 0 0", 25), ("--emit opencl-c", "2 1 0", 25), ("", "2 1 1", 24), ("", "2 7 0", 25)]
    {
        run(options, case).exits_with(FOUND);
        let found = &bench.report()["findings"][0];
        assert_has(
            &found["message"],
            "kernel `peek` reads what kernel `paint` writes, and nothing orders the two: texels",
        );
        assert_eq!([&found["location"]["line"], &found["other"]["location"]["line"]], [line, 21], "{case}");
    }
    run("", "1 1 0").success();
    assert_eq!(bench.report()["warnings"], json!([]));
    for case in ["1 1 1", "1 -1 0"] {
        run("", case).success();
        assert_has(&bench.report()["warnings"], "known only by integer coordinates");
    }
}
