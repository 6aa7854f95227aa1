//! The stages in `cases.txt` give the bytes that SU gives on one machine.
//!
//! `SU_BIN` names a folder of SU's programs built for little-endian traces, and `SU_BIN_XDR` one for big-endian.
//! Each case runs with one build in one setting, or with `SU_MATRIX=full` in all. Under `scripts/test-cluster` the
//! ranks are on its hosts, and the node-local store on their disks.

use std::env;

use crate::support::{Ran, Sandbox, bin_folder, is_open_mpi, skip};

/// The builds of SU: the variable that names each, and its byte order.
const BUILDS: [(&str, &str); 2] = [("SU_BIN", "little"), ("SU_BIN_XDR", "big")];
/// The numbers of ranks, and whether the store is node-local.
const SETTINGS: [(usize, bool); 6] = [(1, false), (1, true), (3, false), (3, true), (7, false), (7, true)];

/// Stages that change what programs take from their first trace, part of the way through. Each is an input too.
const CHANGES: [(&str, &str); 4] = [
    ("dt", "sushw key=dt a=4000 c=-2000 j=100"),
    ("delrt", "sushw key=delrt c=40 j=100"),
    ("trid", "sushw key=trid,d1 a=1,0.002 c=129,0 j=100,100"),
    (
        "others",
        "sushw key=f1,d2,f2,ntr,wevel,swevel,trid c=1,1,1,9,99,99,1 a=0,1,0,192,900,1900,1 j=100,100,100,100,100,100,100",
    ),
];

struct Case {
    input: &'static str,
    stages: &'static str,
    is_parallel: bool,
}

fn cases() -> impl Iterator<Item = Case> {
    include_str!("cases.txt").lines().filter(|line| !line.is_empty() && !line.starts_with('#')).map(|line| {
        let (input, stages) = line.split_once(' ').unwrap();
        Case { input, stages: stages.trim_start_matches("once "), is_parallel: !stages.starts_with("once ") }
    })
}

impl Case {
    fn is_pipeline(&self) -> bool {
        self.stages.contains('|')
    }
}

/// One build of SU, and the inputs.
struct Bench {
    sandbox: Sandbox,
    su: String,
    order: &'static str,
    /// The store for node-local fragments.
    disk: String,
}

impl Bench {
    fn new((variable, order): (&str, &'static str)) -> Option<Self> {
        let Ok(su) = env::var(variable) else {
            skip(&format!("{variable} is not set"));
            return None;
        };
        let sandbox = Sandbox::new();
        let own = sandbox.path("disk").display().to_string();
        let disk =
            env::var("CLUSTER_DISK").map_or(own.clone(), |disk| format!("{disk}/{}", own.replace('/', "")));
        let bench = Self { sandbox, su, order, disk };
        bench.sandbox.write("v.par", "cdp=5,40\ntnmo=0,0.6 vnmo=1600,2200\ntnmo=0,0.6 vnmo=1700,2600\n");
        let points = String::from_iter(
            (1..=16).filter(|shot| shot % 5 != 0).map(|shot| format!("Q,{shot},{}\n", 3 * shot)),
        );
        bench.sandbox.write(
            "points.csv",
            format!("C_SU_MATCH,fldr\nC_SU_SETID,Q\nC_SU_NAMES\nC_SU_ID,fldr,selev\n{points}"),
        );
        let layers = "C_SU_SETID,Q\nC_SU_NAMES\nC_SU_ID,sx,sy,vw,zw_true,vb,zb_true,vc,zc_true,vd\nQ,0,0,600,9,900,50,2000,90,3000\nQ,300,0,700,20,950,60,2100,80,3100\n";
        bench.sandbox.write("layers.csv", layers);
        bench
            .shell(&format!(
                "su-synth raw.su --shots 16 --channels 12 --ns 200 --reflections --out-order {order}"
            ))
            .succeeds();
        let headers = "sushw key=scalco,scalel,selev,tstat,wevel,swevel,ntr a=1,1,20,8,900,1900,192";
        let made = [
            ("raw", "line", headers),
            ("line", "cdps", "susort cdp offset"),
            ("line", "offsets", "susort offset cdp"),
        ];
        let more = [
            ("line", "spectra", "sufft"),
            ("line", "wavelet", "suwind count=1 itmax=10"),
            (
                "line",
                "gaps",
                "sukill min=20 count=45 | sukill key=tracf a=3 | sumute xmute=100,400 tmute=0,0.7",
            ),
            ("cdps", "depths", "sushw key=d1 a=10"),
        ];
        for (input, name, stages) in
            made.into_iter().chain(more).chain(CHANGES.map(|(name, change)| ("line", name, change)))
        {
            bench.sandbox.write(format!("{name}.su"), bench.serial(input, stages).succeeds().stdout);
        }
        Some(bench)
    }

    /// Runs a shell command with SU on its `PATH`.
    fn shell(&self, line: &str) -> Ran {
        let mut command =
            self.sandbox.command(0, &format!("export CWPROOT='{0}/..' PATH='{0}':$PATH; {line}", self.su));
        if env::var_os("CLUSTER_DISK").is_some() {
            command.envs(env::vars().filter(|(name, _)| {
                ["OMPI_", "PRTE_", "UCX_"].iter().any(|prefix| name.starts_with(prefix))
            }));
        }
        Ran::wait(command.spawn().unwrap(), line)
    }

    fn launch(&self, ranks: usize, command: &str) -> Ran {
        // MPICH goes round the hosts unasked.
        let spread = if is_open_mpi() { "--map-by node" } else { "" };
        self.shell(&format!("mpirun -n {ranks} {spread} {}/{command}", bin_folder().display()))
    }

    /// SU's own result. Files lie between the stages, since `susort` refuses pipes.
    fn serial(&self, input: &str, stages: &str) -> Ran {
        let steps = stages.split('|').map(|stage| format!("{stage} <before >after && mv after before && "));
        self.shell(&format!("cp {input}.su before && {}cat before", String::from_iter(steps)))
    }

    /// The input as a little-endian data set, whose fragments end inside gathers.
    fn dataset(&self, input: &str, (ranks, is_local): (usize, bool)) -> String {
        let (name, store) = if is_local {
            (format!("{input}-on-{ranks}"), format!("--store {}", self.disk))
        } else {
            (input.into(), String::new())
        };
        if !self.sandbox.path(&name).exists() {
            self.launch(ranks, &format!("su-split {input}.su {name} --parts 7 --out-order little {store}"))
                .succeeds();
        }
        name
    }

    /// What is wrong with the result of `case` in one setting of the matrix, if anything.
    fn fault(&self, case: &Case, setting: (usize, bool), serial: &[u8]) -> Option<String> {
        let (input, ranks) = (self.dataset(case.input, setting), setting.0);
        let options = format!("--force --out-order {}", self.order);
        let output = if case.is_pipeline() { "out" } else { "out.su" };
        let ran =
            self.launch(ranks, &format!("su-parrun {input} {output} '{}' --external {options}", case.stages));
        if case.is_pipeline() && ran.code == Some(0) {
            self.launch(ranks, &format!("su-join out out.su {options}")).succeeds();
        }
        let is_sound = ran.code == Some(0) && self.sandbox.bytes("out.su") == serial;
        (!is_sound || case.is_parallel == ran.stderr.contains("once over the whole stream"))
            .then(|| format!("{} on {setting:?}: same bytes: {is_sound}\n{}", case.stages, ran.stderr))
    }
}

/// Runs the cases that fall to one cell of the matrix of builds and settings.
fn compare(cell: usize) {
    let Some(bench) = Bench::new(BUILDS[cell / SETTINGS.len()]) else { return };
    let is_full = env::var("SU_MATRIX").is_ok_and(|size| size == "full");
    let (first, step) = if is_full { (0, 1) } else { (cell, BUILDS.len() * SETTINGS.len()) };
    let faults = cases().skip(first).step_by(step).filter_map(|case| {
        let serial = bench.serial(case.input, case.stages).succeeds().stdout;
        bench.fault(&case, SETTINGS[cell % SETTINGS.len()], &serial)
    });
    let faults = Vec::from_iter(faults);
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

macro_rules! cells {
    ($($name:ident: $cell:literal,)*) => {$(
        #[test]
        fn $name() {
            compare($cell);
        }
    )*};
}

cells! {
    little_endian_su_gives_its_serial_bytes_on_1_rank_plain: 0,
    little_endian_su_gives_its_serial_bytes_on_1_rank_node_local: 1,
    little_endian_su_gives_its_serial_bytes_on_3_ranks_plain: 2,
    little_endian_su_gives_its_serial_bytes_on_3_ranks_node_local: 3,
    little_endian_su_gives_its_serial_bytes_on_7_ranks_plain: 4,
    little_endian_su_gives_its_serial_bytes_on_7_ranks_node_local: 5,
    big_endian_su_gives_its_serial_bytes_on_1_rank_plain: 6,
    big_endian_su_gives_its_serial_bytes_on_1_rank_node_local: 7,
    big_endian_su_gives_its_serial_bytes_on_3_ranks_plain: 8,
    big_endian_su_gives_its_serial_bytes_on_3_ranks_node_local: 9,
    big_endian_su_gives_its_serial_bytes_on_7_ranks_plain: 10,
    big_endian_su_gives_its_serial_bytes_on_7_ranks_node_local: 11,
}

#[test]
fn the_table_has_every_key_that_a_program_takes_from_its_first_trace() {
    let Some(bench) = Bench::new(BUILDS[0]) else { return };
    let mut faults = Vec::new();
    for Case { input, stages, .. } in cases().filter(|case| case.is_parallel && !case.is_pipeline()) {
        for (name, change) in CHANGES {
            let serial = bench.shell(&format!("{change} <{input}.su >changed.su && {stages} <changed.su"));
            let ran = bench.shell(&format!("su-parrun changed.su - '{stages}' --external --threads 1"));
            if (ran.code == Some(0)) != (serial.code == Some(0))
                || (ran.code == Some(0) && ran.stdout != serial.stdout)
            {
                faults.push(format!("{stages}, with a change in {name}\n{}{}", serial.stderr, ran.stderr));
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn text_from_su_is_its_serial_text() {
    let Some(bench) = Bench::new(BUILDS[0]) else { return };
    for printer in ["sugethw key=cdp,offset", "surange", "suascii", "sukeycount key=cdp", "sustrip outpar=ns"]
    {
        let stages = format!("susort cdp offset | suhilb | {printer}");
        let ran = bench.launch(3, &format!("su-parrun line.su - '{stages}'")).succeeds();
        assert!(ran.stdout == bench.serial("line", &stages).succeeds().stdout, "{printer}");
    }
}

#[test]
fn programs_with_special_input_or_output_give_their_serial_bytes() {
    let Some(bench) = Bench::new(BUILDS[0]) else { return };
    let statics = "ntraces=192 nshot=16 nr=12 nc=44 sfold=12 rfold=16 cfold=12 ntpick=5 niter=1";
    for script in [
        "supack2 <line.su >packed.su && su-parrun line.su - supack2 | cmp - packed.su".into(),
        "su-parrun packed.su - 'suunpack2 | suhilb' | cmp - <(suunpack2 <packed.su | suhilb)".into(),
        "su-parrun line.su - 'sugethw key=cdp,offset output=geom | a2b' \
         | cmp - <(sugethw key=cdp,offset output=geom <line.su | a2b outpar=/dev/null)"
            .into(),
        "su-parrun line.su - sustrip | cmp - <(sustrip outpar=/dev/null <line.su)".into(),
        format!(
            "suresstat {statics} ssol=s1 rsol=r1 <line.su \
             && su-parrun line.su - 'suresstat {statics} ssol=s2 rsol=r2' && cmp s1 s2 && cmp r1 r2"
        ),
        "su-parrun line.su - 'surescsv skeyloc=fldr rkeyloc=gx sout=s.csv rout=r.csv' && test -s s.csv"
            .into(),
    ] {
        bench.shell(&script).succeeds();
    }
}

#[test]
fn with_built_in_stages_mixed_in_pipelines_agree_to_rounding() {
    let Some(bench) = Bench::new(BUILDS[0]) else { return };
    // Where dt or delrt change, built-in operators go by each trace's own, and SU does not.
    let pipelines = cases().filter(|case| case.is_pipeline() && case.input == "line");
    for (Case { stages, .. }, ranks) in pipelines.zip([1, 3, 7].into_iter().cycle()) {
        bench.sandbox.write("serial.su", bench.serial("line", stages).succeeds().stdout);
        bench.launch(ranks, &format!("su-parrun line.su out.su '{stages}' --force")).succeeds();
        let [ours, serial] = ["out.su", "serial.su"].map(|name| bench.sandbox.traces(name));
        assert_eq!((ours.len(), ours.ns()), (serial.len(), serial.ns()), "{stages}");
        let (mut misfit, mut energy) = (0.0, 0.0);
        for (ours, serial) in ours.iter().zip(serial.iter()) {
            assert!(
                bytemuck::bytes_of(ours.header) == bytemuck::bytes_of(serial.header),
                "{stages}: headers"
            );
            for (&ours, &serial) in ours.samples.iter().zip(serial.samples) {
                misfit += f64::from(ours - serial).powi(2);
                energy += f64::from(serial).powi(2);
            }
        }
        assert!((misfit / energy).sqrt() < 1e-4, "{stages}: {}", (misfit / energy).sqrt());
    }
}

#[test]
fn every_trace_program_of_su_has_a_scope() {
    /// Documentation tools, editors, and programs that read and write only text or SEG-Y.
    const OTHER_PROGRAMS: &str = "segyhdrmod segyscan subinqcsv subinxxcsv sudoc suedit sufarldcsv sufind sufind2 \
        sugendocs sugetqcsv suhelp suintvel sukeyword suname suprofcsv susmoqcsv sustkvel sutivel sutoolcsv suxedit";
    let Ok(su_directory) = env::var(BUILDS[0].0) else { return skip("SU_BIN is not set") };
    let table = include_str!("../../apps/engine/src/outside/scopes.tsv");
    let columns =
        table.lines().filter(|line| !line.starts_with('#')).filter_map(|line| line.split('\t').next());
    let known_names = Vec::from_iter(columns.chain([OTHER_PROGRAMS]).flat_map(str::split_whitespace));
    let mut missing_names = Sandbox::new().list(&su_directory);
    missing_names.retain(|name| {
        (name.starts_with("su") || name.starts_with("segy")) && !known_names.contains(&&**name)
    });
    assert_eq!(missing_names, [""; 0]);
}

#[test]
fn every_program_that_the_table_lets_run_in_parallel_has_a_case() {
    let table = include_str!("../../apps/engine/src/outside/scopes.tsv");
    for row in table.lines().filter(|row| row.contains("\ttrace") || row.contains("\tgather:")) {
        let program = row.split('\t').next();
        assert!(cases().any(|case| case.is_parallel && case.stages.split(' ').next() == program), "{row}");
    }
}
