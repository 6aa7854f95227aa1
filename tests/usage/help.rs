//! The help of commands and operators.

use libsu::ops::BUILT_IN;

use super::commands;
use crate::support::Sandbox;

#[test]
fn the_help_of_every_command_starts_with_an_example_of_it() {
    let sandbox = Sandbox::new();
    for command in commands() {
        let help = sandbox.run(0, &format!("{command} --help")).succeeds().text();
        assert!(help.starts_with("Example: ") && help.lines().next().unwrap().contains(command), "{help}");
        // As in SU, a command that is given nothing explains itself.
        assert_eq!(sandbox.run(0, command).fails_with(&["Example: "]).code, Some(2));
    }
    assert_eq!(sandbox.run(3, "su-parsort --help").succeeds().text().matches("Example: ").count(), 1);
}

#[test]
fn each_operator_has_help_with_all_its_parameters() {
    let sandbox = Sandbox::new();
    let overview = sandbox.run(0, "su-parrun --help").succeeds().text();
    for operator in BUILT_IN {
        assert!(overview.contains(operator.name));
        let help = sandbox.run(0, &format!("su-parrun --help {}", operator.name)).succeeds().text();
        assert!(help.contains(operator.example), "{help}");
        assert!(operator.names().iter().all(|name| help.contains(&format!("  {name}="))), "{help}");
    }
    assert!(sandbox.run(0, "su-parrun --help susort").succeeds().text().contains("[+-]KEY"));
    sandbox.run(0, "su-parrun --help sunom").fails_with(&["Did you mean sunmo?"]);
    sandbox.run(0, "su-parrun --help susrot").fails_with(&["Did you mean susort?"]);
}

#[test]
fn every_command_has_a_man_page_and_completions_with_all_its_options() {
    let sandbox = Sandbox::new();
    for command in commands() {
        // Options that the environment sets do not get in the way.
        let text = |args| {
            sandbox.run(0, &format!("PARSU_OST_MAP=a PARSU_LAUNCHER=srun {command} {args}")).succeeds().text()
        };
        let help = text("-h");
        let options =
            Vec::from_iter(help.lines().filter_map(|line| line.strip_prefix("      --")?.split(' ').next()));
        assert!(options.contains(&"timeout"), "{help}");
        for args in ["--generate man", "--generate bash", "--generate fish", "--generate zsh"] {
            let generated = text(args).replace(r"\-", "-");
            assert!(options.iter().all(|option| generated.contains(option)), "{command} {args}");
        }
        assert!(text("--generate man").contains("Example: "), "{command}");
    }
    let completion = "source <(su-split --generate bash); COMP_WORDS=(su-split --par) COMP_CWORD=1
        $(complete -p su-split | grep -o '_su[^ ]*') su-split --par su-split; echo $COMPREPLY";
    assert_eq!(sandbox.run(0, completion).succeeds().text(), "--parts\n");
}

#[test]
fn the_version_names_the_mpi_and_says_whether_there_is_hdf5() {
    let version = Sandbox::new().run(0, "su-join --version").succeeds().text();
    assert!(version.starts_with(concat!("su-join ", env!("CARGO_PKG_VERSION"), ", for ")), "{version}");
    assert!(version.contains("MPI") && version.lines().count() == 1, "{version}");
    assert_eq!(version.ends_with("with HDF5\n"), cfg!(feature = "hdf5"), "{version}");
}
