//! The options that commands share.

use std::path::PathBuf;
use std::time::Duration;

use bytesize::ByteSize;
use clap::builder::{PossibleValuesParser, RangedU64ValueParser, TypedValueParser};
use clap::{Args, ValueEnum};
use liblayout::manifest::{MAX_COPIES, MAX_FRAGMENTS};
use liblayout::schedule::SCHEDULERS;
use liblayout::{Host, Store};
use libsu::{ByteOrder, segy};
use parsu_engine::{Input, Job, Output, Pipeline, Reading, ReplicaLife, Resume, Settings, Writing};

/// Below this, buffers of single traces would break the promise anyway.
const LEAST_MEMORY: u64 = 4 << 10;
const MOST_THREADS: usize = 4096;

/// Parses a count from 1 to `most`.
pub fn count(most: usize) -> RangedU64ValueParser<usize> {
    (1..=most as u64).into()
}

/// Parses a size in which K, M, G and T are powers of 1024, as they are for Slurm.
fn memory(text: &str) -> Result<u64, String> {
    let is_bare_prefix = text.ends_with(|last: char| "KMGT".contains(last.to_ascii_uppercase()));
    let ByteSize(bytes) = format!("{text}{}", if is_bare_prefix { "iB" } else { "" })
        .parse()
        .map_err(|_| "write it like 512M or 8G")?;
    if bytes < LEAST_MEMORY {
        Err(format!("{bytes} bytes are too few. Give a unit, as in 512M or 8G"))
    } else {
        Ok(bytes)
    }
}

/// Parses seconds, or a time with units.
fn duration(text: &str) -> Result<Duration, String> {
    let seconds = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    let parsed = seconds.or_else(|| humantime::parse_duration(text).ok());
    let is_sane = |time: &Duration| (Duration::from_millis(1)..Duration::from_secs(1 << 32)).contains(time);
    parsed.filter(is_sane).ok_or("write a positive time, like 30, 500ms or 8h".into())
}

// How ranks notice a loss. As a doc comment, this would replace the summary of every command.
#[derive(Args, Clone, Copy, Debug)]
#[command(next_help_heading = "Faults")]
pub struct Patience {
    /// How often ranks ask each other for a sign of life [default: 1s, or a fifth of the timeout]
    #[arg(long, value_name = "TIME", value_parser = duration)]
    pub heartbeat: Option<Duration>,
    /// How long a rank may be silent before it is given up [default: 30s]
    #[arg(long, value_name = "TIME", value_parser = duration)]
    pub timeout: Option<Duration>,
}

impl Patience {
    /// The interval between heartbeats, and the timeout.
    pub fn times(self) -> (Duration, Duration) {
        let timeout = self.timeout.unwrap_or(Duration::from_secs(30));
        (self.heartbeat.unwrap_or(Duration::from_secs(1).min(timeout / 5)), timeout)
    }

    pub fn check(self) -> anyhow::Result<()> {
        let (heartbeat, timeout) = self.times();
        anyhow::ensure!(2 * heartbeat <= timeout, "--timeout must be at least twice --heartbeat");
        Ok(())
    }
}

// What every command that runs as ranks takes. Not a doc comment, for the same reason.
#[derive(Args, Clone, Debug)]
#[command(next_help_heading = "Running")]
pub struct Common {
    /// Threads in each rank [default: the host's cores, shared among its ranks]
    #[arg(long, value_name = "N", value_parser = count(MOST_THREADS))]
    threads: Option<usize>,
    /// Memory for each rank, such as 8G [default: a quarter of what is free, shared among the host's ranks]
    #[arg(long, value_name = "SIZE", value_parser = memory)]
    memory: Option<u64>,
    /// A file that says which host serves each Lustre OST
    #[arg(long, value_name = "FILE", env = "PARSU_OST_MAP")]
    pub ost_map: Option<PathBuf>,
    /// Write each phase's time, and the bytes read, written and sent, as JSON
    #[arg(long, value_name = "FILE")]
    pub report: Option<PathBuf>,
    /// Show no progress and no summary
    #[arg(short, long)]
    pub quiet: bool,
    #[command(flatten)]
    pub patience: Patience,
    /// Hosts that are down: do without their copies, and touch nothing on their OSTs
    #[arg(long, value_name = "HOSTS", value_delimiter = ',', help_heading = "Faults")]
    lost: Vec<Host>,
    #[arg(long, hide = true)]
    pub supervised: Option<liblayout::transaction::Launch>,
    #[arg(long, hide = true, value_delimiter = ',')]
    full: Vec<Host>,
    #[arg(long, hide = true, value_delimiter = ',')]
    unreachable: Vec<Host>,
    /// Whether the command has an `IN`, and that is `-`.
    #[arg(skip)]
    pub reads_stdin: bool,
}

impl Common {
    /// Refuses `-` as `IN`, which `launcher` cannot pass on.
    pub fn refuse_stdin(&self, launcher: &str) -> anyhow::Result<()> {
        anyhow::ensure!(
            !self.reads_stdin,
            "standard input cannot be read through {launcher}. Name a file as IN"
        );
        Ok(())
    }

    /// The engine's settings.
    pub fn settings(&self) -> Settings {
        let Self { threads, memory, ost_map, lost: declared_lost, full, supervised, report, .. } =
            self.clone();
        let lost = [&declared_lost[..], &self.unreachable].concat();
        Settings {
            threads,
            memory,
            ost_map,
            lost,
            declared_lost,
            full,
            supervised,
            report,
            ..Settings::default()
        }
    }
}

/// `IN`, and how to read it.
#[derive(Args, Clone, Debug)]
#[command(next_help_heading = "Input")]
pub struct Source {
    /// The traces: a data set, an SU or SEG-Y file, a folder of files, @list, or - for standard input
    #[arg(id = "input", value_name = "IN", help_heading = None)]
    pub path: PathBuf,
    /// The byte order of input files: little or big [default: found from the headers]
    #[arg(long, value_name = "ORDER")]
    in_order: Option<ByteOrder>,
    /// The sample format code of SEG-Y input, whatever it states: 1 IBM float, 5 IEEE float, and so on
    #[arg(long, value_name = "CODE")]
    in_format: Option<segy::Format>,
    /// The samples in each trace of SEG-Y input, whatever it states
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    in_ns: Option<u16>,
    /// Take a key from other bytes of SEG-Y trace headers, as in iline=9 or iline=9:i16
    #[arg(long, value_name = "KEY=BYTE")]
    header_key: Vec<segy::KeyAt>,
    /// Whose keys are in trace header bytes 181-240 of input files: su or segy [default: inferred]
    #[arg(long, value_name = "LAYOUT")]
    header_layout: Option<libsu::header::HeaderLayout>,
    /// The byte order of header bytes 181-240 in SU input, which SU's segyread leaves big-endian: little or big [default: inferred]
    #[arg(long, value_name = "ORDER")]
    in_key_order: Option<ByteOrder>,
    /// Read the whole traces before a fault in a file, instead of refusing it
    #[arg(long)]
    salvage: bool,
}

impl Source {
    /// The engine's form of the options.
    pub fn reading(&self) -> Reading {
        Reading {
            order: self.in_order,
            format: self.in_format,
            ns: self.in_ns,
            keys: self.header_key.clone(),
            salvage: self.salvage,
            header_layout: self.header_layout,
            key_order: self.in_key_order,
        }
    }
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Life {
    /// Until the results of the tasks that read them have copies of their own
    Task,
    /// Until the job ends
    Job,
    /// For good, as part of the input data set
    Keep,
}

/// `OUT`, and how to write it.
#[derive(Args, Clone, Debug)]
#[command(next_help_heading = "Output")]
pub struct Sink {
    /// The result: one file if it ends in .su, .sgy, .segy or .h5, standard output if it is -, or else a data
    /// set, which is a folder of SU files that ranks work on in parallel
    #[arg(id = "output", value_name = "OUT", help_heading = None)]
    pub path: PathBuf,
    /// Replace OUT if it exists, once the new one is whole
    #[arg(long)]
    force: bool,
    /// The number of fragments [default: one a rank, or one a thread without a launcher]
    #[arg(long, value_name = "N", value_parser = count(MAX_FRAGMENTS))]
    parts: Option<usize>,
    /// The byte order of the output: little or big [default: that of SU input, or else little; SEG-Y is big]
    #[arg(long, value_name = "ORDER")]
    out_order: Option<ByteOrder>,
    /// Write SEG-Y samples as IBM floats, not IEEE
    #[arg(long)]
    ibm: bool,
    /// Keep fragments in this folder on each host's own disk [default: the store of the input]
    #[arg(long, value_name = "DIR")]
    store: Option<PathBuf>,
    /// Keep fragments in the data set's own directory, also if the input's are on the hosts' disks
    #[arg(long, conflicts_with = "store")]
    no_store: bool,
    /// Keep each fragment on this many hosts [default: as many as the input has]
    #[arg(long, value_name = "N", value_parser = count(MAX_COPIES))]
    copies: Option<usize>,
    /// Where piped input and the sort's tags and runs spill [default: the store of OUT]
    #[arg(long, value_name = "DIR", help_heading = "Running")]
    tmp: Option<PathBuf>,
    /// Who does what
    #[arg(
        long,
        value_name = "POLICY",
        default_value = SCHEDULERS[0].name(),
        value_parser = PossibleValuesParser::new(SCHEDULERS.iter().map(|scheduler| scheduler.name()))
            .map(|name| SCHEDULERS.iter().position(|scheduler| scheduler.name() == name).unwrap_or(0)),
        help_heading = "Running"
    )]
    scheduler: usize,
    /// Show the phases, who would do what, and how much would travel; write nothing
    #[arg(long, help_heading = "Running")]
    pub dry_run: bool,
    /// Go on from where an earlier run of the same command stopped
    #[arg(long, help_heading = "Faults")]
    resume: bool,
    /// Copy the input to second hosts first, so that the job survives the loss of any one
    #[arg(long, help_heading = "Faults")]
    checkpoint: bool,
    /// How long those copies stay [default: job]
    #[arg(long, value_name = "LIFE", requires = "checkpoint", help_heading = "Faults")]
    replica_life: Option<Life>,
    /// The expected time between failures, which sets how often work is saved [default: 24h]
    #[arg(long, value_name = "TIME", value_parser = duration, help_heading = "Faults")]
    mtbf: Option<Duration>,
}

impl Sink {
    /// Adds the choices that are made here to `settings`.
    pub fn amend(&self, settings: Settings) -> Settings {
        Settings {
            tmp: self.tmp.clone(),
            scheduler: SCHEDULERS[self.scheduler],
            mtbf: self.mtbf.unwrap_or(settings.mtbf),
            ..settings
        }
    }

    /// What `OUT` names.
    pub fn output(&self) -> Output {
        Output::named(&self.path)
    }

    /// The job that copies `source` here.
    pub fn copy_of(&self, source: &Source, common: &Common) -> Job {
        Job { reading: source.reading(), ..self.job(Input::Path(source.path.clone()), common) }
    }

    /// The job that writes `input` here as it is.
    pub fn job(&self, input: Input, common: &Common) -> Job {
        let life = match self.replica_life {
            Some(Life::Task) => ReplicaLife::Task,
            Some(Life::Job) | None => ReplicaLife::Job,
            Some(Life::Keep) => ReplicaLife::Keep,
        };
        let resume = match (self.resume, &common.supervised) {
            (true, _) => Resume::Yes,
            (_, Some(_)) => Resume::IfSame,
            _ => Resume::No,
        };
        let writing = Writing {
            force: self.force,
            parts: self.parts,
            order: self.out_order,
            ibm: self.ibm,
            store: self.store.clone().map(Store::NodeLocal).or(self.no_store.then_some(Store::Folder)),
            copies: self.copies,
            checkpoint: self.checkpoint.then_some(life),
            resume,
            ..Writing::default()
        };
        let (output, side_files) = (self.output(), Vec::from_iter(common.report.clone()));
        Job { input, reading: Reading::default(), pipeline: Pipeline::default(), output, writing, side_files }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_and_times_are_read_as_users_write_them() {
        assert_eq!(
            ["256M", "256m", "1.5G", "64KiB", "1GB"].map(memory),
            [256 << 20, 256 << 20, 3 << 29, 64 << 10, 1_000_000_000].map(Ok)
        );
        assert!(["256", "lots", "-1G"].map(memory).iter().all(Result::is_err));
        assert_eq!(
            ["0.5", "500ms"].map(duration),
            [Ok(Duration::from_millis(500)), Ok(Duration::from_millis(500))]
        );
        assert!(["0", "-1", "soon", "1e30"].map(duration).iter().all(Result::is_err));
    }
}
