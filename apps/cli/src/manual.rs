//! What a command says of itself beyond `--help`: its build, its man page and its completions.

use clap::ValueEnum;
use clap_complete::Shell;
use parsu_comm::World;

const EXIT_CODES: &str = "Exit codes: 0 success, 1 failure, 2 wrong arguments, 3 a rank fell silent, \
                          130 interrupted, 141 the reader of standard output went away.";

/// What `--generate` prints.
#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum Manual {
    Man,
    Bash,
    Fish,
    Zsh,
}

impl Manual {
    pub fn render(self, mut interface: clap::Command) -> Vec<u8> {
        let shell = match self {
            Self::Man => return man_page(interface),
            Self::Bash => Shell::Bash,
            Self::Fish => Shell::Fish,
            Self::Zsh => Shell::Zsh,
        };
        let (name, mut text) = (interface.get_name().to_owned(), Vec::new());
        clap_complete::generate(shell, &mut interface, name, &mut text);
        text
    }
}

fn man_page(interface: clap::Command) -> Vec<u8> {
    // The page's description has to hold what the help has before and after its options.
    let about = interface.get_long_about().or(interface.get_about());
    let parts = [about, interface.get_before_help(), interface.get_after_help()];
    let description = String::from_iter(parts.into_iter().flatten().map(|part| format!("{part}\n\n")));
    let interface = interface.long_about(description + EXIT_CODES).after_help(None).long_version(None);
    let (page, mut text) = (clap_mangen::Man::new(interface), Vec::new());
    let page = page.source(concat!("parsu ", env!("CARGO_PKG_VERSION")));
    page.render(&mut text).expect("memory can be written");
    text
}

/// The release, and the choices that a site made in building it.
pub fn long_version() -> String {
    let hdf5 = if cfg!(feature = "hdf5") { "with" } else { "without" };
    format!("{}, for {}, {hdf5} HDF5", env!("CARGO_PKG_VERSION"), World::library())
}
