//! Input that cannot be written to, and data sets and files that are not where they were made.

use crate::basics::common::{WORLDS, assert_same, line, snapshot, sorted, with_line};

#[test]
fn input_that_is_write_protected_is_read_by_every_command() {
    let sandbox = with_line();
    sandbox
        .run(0, "mkdir in && su-join line in/line.sgy && mv line line.su in && chmod -R a-w in")
        .succeeds();
    let before = snapshot(&sandbox.path("in"));
    // Root gives up its right to ignore permissions.
    let user = if rustix::process::geteuid().is_root() { "setpriv --bounding-set -dac_override" } else { "" };
    sandbox.write(
        "reads.sh",
        r#"set -e; if touch in/new; then exit 1; fi
        for input in in/line in/line.su in/line.sgy; do
            "$@" su-split $input copy --force
            su-parrun $input flat.su sunmo --force
            su-info $input --verify >/dev/null
            su-plot $input line.png --force
            "$@" su-parsort $input gathers.su cdp --force --memory 64K
        done"#,
    );
    for launcher in ["", "mpirun -n 2"] {
        sandbox.run(0, &format!("{user} sh reads.sh {launcher}")).succeeds();
        assert_same(&sandbox.bytes("gathers.su"), sorted(&line(), "cdp").bytes(), launcher);
    }
    assert!(snapshot(&sandbox.path("in")) == before);
    sandbox.run(0, "chmod -R u+w in").succeeds();
}

#[test]
fn a_data_set_that_was_moved_or_copied_stands_on_its_own() {
    for journey in [
        "mv line 'far/line 2'",
        "cp -r line 'far/line 2' && su-rm line",
        "tar c line | tar x -C far && rm -r line && mv far/line 'far/line 2'",
    ] {
        let sandbox = with_line();
        sandbox.run(0, &format!("mkdir far && {journey}")).succeeds();
        for ranks in WORLDS {
            sandbox.run(ranks, "su-info 'far/line 2' --verify").succeeds();
            let ran = sandbox.run(ranks, "su-parsort 'far/line 2' - cdp").succeeds();
            assert_same(&ran.stdout, sorted(&line(), "cdp").bytes(), journey);
        }
        sandbox.run(0, "su-rm 'far/line 2' && rmdir far").succeeds();
    }
}

#[test]
fn files_of_pipelines_pictures_and_stores_may_have_any_name_also_under_su_launch() {
    let script = r#"set -e; name=$'caf\xe9 7'; mkdir "$name"; cd "$name"
        echo 'susort cdp' >"$name.flow"
        su-launch --ranks-per-host 2 -- su-parrun ../line "$name" "@$name.flow" --store "$PWD/$name disk" --tmp .
        su-plot "$name" "$name.png"; test -s "$name.png"
        su-launch -- su-join "$name" -
        su-launch -- su-rm "$name"; rmdir "$name disk""#;
    assert_same(&with_line().run(0, script).succeeds().stdout, sorted(&line(), "cdp").bytes(), "odd names");
}
