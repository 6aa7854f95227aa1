//! Control characters in user text are escaped in all output that is meant for a terminal.

use super::USES;
use crate::basics::common::with_line;
use crate::support::Ran;

/// A file name with ESC, CR, DEL, the one-character CSI and a bidirectional override.
const NAME: &str = "a\x1b[2J\r\x7f\u{9b}\u{202e}b";
const ESCAPED_NAME: &str = r"a\u001b[2J\u000d\u007f\u009b\u202eb";

/// Returns both output streams, after asserting that they contain no control character but newlines.
#[track_caller]
fn get_checked_output(result: &Ran) -> String {
    let output = result.text() + &result.stderr;
    let is_control =
        |character: char| (character.is_control() && character != '\n') || character == '\u{202e}';
    assert!(!output.contains(is_control), "{output:?}");
    output
}

#[test]
fn file_names_and_history_are_escaped_in_reports() {
    let sandbox = with_line();
    for command in [
        format!("su-join line '{NAME}.su'"),
        format!("su-split '{NAME}.su' '{NAME}'"),
        format!("su-info '{NAME}' --verify"),
        format!("su-info '{NAME}' --hosts"),
        format!("su-launch -- su-info '{NAME}'"),
    ] {
        assert!(
            get_checked_output(&sandbox.run(0, &command).succeeds()).contains(ESCAPED_NAME),
            "{command:?}"
        );
    }
    let result = sandbox.run(0, &format!("su-info '{NAME}' --json")).succeeds();
    let info: serde_json::Value = serde_json::from_str(&get_checked_output(&result)).unwrap();
    assert_eq!(info["name"], NAME);

    let result = sandbox.run(0, "su-split -q line.su $'new\\nline' && su-info $'new\\nline'").succeeds();
    assert!(!result.text().contains("new\nline"), "{}", result.text());
}

#[test]
fn arguments_are_escaped_in_the_errors_of_every_command() {
    let sandbox = with_line();
    for usage in USES {
        let mut words = Vec::from_iter(usage.split(' ').map(String::from));
        words[1] = format!("'{NAME}/absent'");
        let result = sandbox.run(0, &words.join(" ")).fails_with(&[]);
        assert!(get_checked_output(&result).contains(ESCAPED_NAME), "{usage}");
        get_checked_output(&sandbox.run(0, &format!("{usage} '--{NAME}'")).fails_with(&[]));
    }
    let result = sandbox.run(0, &format!("su-launch -- '{NAME}'")).fails_with(&[ESCAPED_NAME]);
    get_checked_output(&result);
}

#[test]
fn a_text_header_is_printed_without_control_characters() {
    let sandbox = with_line();
    sandbox.run(0, "su-join line line.sgy").succeeds();
    let mut bytes = sandbox.bytes("line.sgy");
    bytes[..3200].fill(b' ');
    bytes[..20].copy_from_slice(b"C 1 first\x1b[2J\x9b\x07\rlast");
    sandbox.write("line.sgy", bytes);
    for option in ["", "--text", "--json"] {
        let result = sandbox.run(0, &format!("su-info line.sgy {option}")).succeeds();
        assert!(get_checked_output(&result).contains("C 1 first"), "{option}");
    }
}

#[test]
fn plans_and_the_warnings_of_stages_are_escaped() {
    let sandbox = with_line();
    sandbox.write(NAME, "#!/bin/sh\necho \"$0\" >&2; exec cat");
    sandbox.write(format!("{NAME}.bin"), 1f32.to_ne_bytes());
    sandbox.run(0, &format!("chmod +x '{NAME}'")).succeeds();
    for command in [
        format!("su-parrun line new.su --one-stage --program-order little --dry-run './{NAME}'"),
        format!("su-parrun -q line new.su --one-stage --program-order little './{NAME}'"),
        format!("su-launch -- su-parrun -q line new.su --one-stage --program-order little './{NAME}'"),
        format!("su-parrun -q line new.su --one-stage sushw key=sx 'infile={NAME}.bin'"),
    ] {
        sandbox.write("command.sh", format!("stty -onlcr; rm -f new.su; {command}"));
        let result = sandbox.run(0, "script -qec 'sh command.sh' /dev/null | tr -d '\\0'").succeeds();
        assert!(get_checked_output(&result).contains(r"a\u001b[2J"), "{command:?}");
    }
}
