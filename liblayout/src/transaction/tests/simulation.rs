//! Two runs compete for one output and its side file, with a crash after every file operation.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use fastrand::Rng;

use super::file_system::FileSystem;
use super::scheduler::{Client, RUN_COUNT, Schedule, Scheduler};
use crate::manifest::MANIFEST;
use crate::transaction::*;

const OUTPUT: &str = "/out";
const SIDE_FILE: &str = "/side";
const DATASET_FILES: [&str; 3] = ["part-00000.su", "part-00001.su", MANIFEST];
/// The content of the result that exists before both runs. Run *n* writes *n*.
const OLD_CONTENT: u64 = 9;
/// The client that recovers after both runs, and the one that sees the server's state.
const RECOVERER: usize = RUN_COUNT;
const SERVER: usize = RUN_COUNT + 1;
const MIN_SCHEDULE_COUNT: usize = 20_000;

#[derive(Clone, Copy, Debug)]
struct Scenario {
    is_local: bool,
    is_dataset: bool,
    has_old_output: bool,
    may_replace: bool,
    /// Whether run 1 is a later launch of the job of run 0, which it supersedes at once and resumes.
    is_relaunch: bool,
    /// The run that removes the output, as `su-rm` does.
    remover: Option<usize>,
}

impl Scenario {
    fn generate(random: &mut Rng) -> Self {
        let (is_dataset, has_old_output) = (random.u8(..4) > 0, random.u8(..4) > 0);
        Self {
            is_local: random.u8(..3) == 0,
            is_dataset,
            has_old_output,
            may_replace: has_old_output || random.bool(),
            is_relaunch: random.bool(),
            remover: (is_dataset && has_old_output && random.u8(..5) == 0).then(|| random.usize(..RUN_COUNT)),
        }
    }

    fn list_files(self, output: &Path) -> Vec<PathBuf> {
        if self.is_dataset { DATASET_FILES.map(|name| output.join(name)).into() } else { vec![output.into()] }
    }

    /// Returns the content of the output, and asserts that it is whole and from one run.
    fn read_output(self, file_system: &mut FileSystem) -> Option<u64> {
        file_system.read(SERVER, OUTPUT.as_ref()).ok()?;
        let files = self.list_files(OUTPUT.as_ref());
        let contents =
            BTreeSet::from_iter(files.iter().map(|path| file_system.read(SERVER, path).ok().flatten()));
        assert!(contents.len() == 1 && !contents.contains(&None), "mixed output {contents:?} in {self:?}");
        contents.into_iter().next().flatten()
    }

    fn create_file_system(self) -> FileSystem {
        let mut file_system = FileSystem::new(if self.is_local { 0 } else { SERVER });
        if self.has_old_output {
            let directories = self.is_dataset.then_some((PathBuf::from(OUTPUT), None));
            let files = self.list_files(OUTPUT.as_ref()).into_iter().chain([SIDE_FILE.into()]);
            for (path, content) in directories.into_iter().chain(files.map(|path| (path, Some(OLD_CONTENT))))
            {
                file_system.create(SERVER, &path, content).unwrap();
            }
        }
        // Every client starts with the presence or absence of both targets in its cache.
        for (client, path) in
            (0..SERVER).flat_map(|client| [OUTPUT, SIDE_FILE, "/out.partial"].map(|path| (client, path)))
        {
            let _ = file_system.read(client, path.as_ref());
        }
        file_system
    }

    /// Performs the steps of a command. Returns whether it would exit with status 0.
    fn run_command(self, client: Client) -> bool {
        let launch = self.is_relaunch.then(|| format!("job@{}", client.index).parse().unwrap());
        let Ok(mut transaction) =
            Transaction::acquire(client, PartialDirectory::new(OUTPUT.as_ref()), launch)
        else {
            return false;
        };
        let is_committed = self.write_outputs(client, &mut transaction).is_ok();
        if transaction.get_state() != State::Committed {
            let _ = transaction.end_operation();
        }
        let _ = transaction.close();
        is_committed
    }

    fn write_outputs(self, client: Client, transaction: &mut Transaction<Client>) -> Result<()> {
        transaction.roll_forward()?;
        let is_removal = self.remover == Some(client.index);
        let targets = [OUTPUT, SIDE_FILE].map(Path::new).into_iter().take(if is_removal { 1 } else { 2 });
        let operation = Operation { may_replace: self.may_replace, is_removal, ..Operation::new(targets) };
        if self.is_relaunch
            && transaction.get_operation().is_some()
            && transaction.get_state() < State::Committed
        {
            transaction.resume(operation)?;
        } else {
            transaction.end_operation()?;
            transaction.begin(operation)?;
        }
        if let [staged_output, staged_side_file] = &transaction.list_staging_paths()[..] {
            if self.is_dataset {
                client.create_directory(staged_output)?;
            }
            let mut files = self.list_files(staged_output).into_iter().chain([staged_side_file.clone()]);
            files.try_for_each(|path| client.write_file(&path, client.index as u64))?;
        }
        transaction.prepare()?;
        transaction.commit()
    }

    /// Runs one schedule and checks its result. Returns the final content, and each run's count of operations.
    fn check_schedule(self, schedule: &Schedule) -> (Option<u64>, [usize; RUN_COUNT]) {
        let is_always_present =
            self.has_old_output && self.remover.is_none() && (self.is_local || !self.is_dataset);
        let check_invariant = move |file_system: &mut FileSystem| {
            assert!(
                self.read_output(file_system).is_some() || !is_always_present,
                "absent output in {self:?}"
            );
        };
        let scheduler =
            Scheduler::new(self.create_file_system(), schedule.clone(), self.is_local, check_invariant);
        let successes = scheduler.run_competitors(|client| self.run_command(client));
        let case = format!("{self:?} {schedule:?} {successes:?}");

        scheduler.world.lock().time += LEASE_TIMEOUT.as_millis() as u64;
        let (client, directory) =
            (Client { scheduler: &scheduler, index: RECOVERER }, PartialDirectory::new(OUTPUT.as_ref()));
        recover_for_reading(client, &directory).expect(&case);
        let read_result = || {
            let file_system = &mut scheduler.world.lock().file_system;
            (self.read_output(file_system), file_system.read(SERVER, SIDE_FILE.as_ref()).ok().flatten())
        };
        let (content, side_content) = read_result();
        let committer = match content {
            None => self.remover,
            Some(content) => Some(content as usize).filter(|&run| run < RUN_COUNT),
        };
        assert!(content.is_some() || !self.has_old_output || self.remover.is_some(), "lost output: {case}");
        assert!(
            content == side_content || (content.is_none() && self.remover.is_some()),
            "mixed outputs: {case}"
        );
        for run in (0..RUN_COUNT).filter(|&run| successes[run]) {
            // Only a later commit, which needs `may_replace`, undoes a success.
            assert!(
                committer == Some(run) || (self.may_replace && committer.is_some()),
                "false success: {case}"
            );
        }

        let mut transaction = Transaction::acquire(client, directory, None).expect(&case);
        transaction.end_operation().and_then(|()| transaction.close()).expect(&case);
        assert_eq!(read_result(), (content, side_content), "the cleanup changed the result: {case}");
        let mut world = scheduler.world.lock();
        let remaining = world.file_system.list(SERVER, "/".as_ref()).unwrap();
        assert!(
            remaining.iter().all(|(path, _)| !path.ends_with("out.partial")),
            "{remaining:?} remain: {case}"
        );
        (content, world.operation_counts)
    }
}

fn generate_slices(random: &mut Rng) -> Vec<(usize, bool)> {
    let slice_count = random.usize(..7);
    let generate_slice = |index| {
        let max_length = if index < 2 { 90 } else { [4, 15, 60][random.usize(..3)] };
        (random.usize(..max_length), random.u8(..4) > 0)
    };
    (0..slice_count).map(generate_slice).collect()
}

#[test]
fn every_schedule_ends_with_the_old_result_or_a_new_one() {
    let (mut schedule_count, mut final_contents) = (0, BTreeSet::new());
    for seed in 0.. {
        let random = &mut Rng::with_seed(seed);
        let scenario = Scenario::generate(random);
        let mut schedule = Schedule { slices: generate_slices(random), ..Schedule::default() };
        let (_, operation_counts) = scenario.check_schedule(&schedule);
        let victim = random.usize(..RUN_COUNT);
        schedule.crash_points[1 - victim] = (random.u8(..3) == 0).then(|| random.usize(..120));
        for crash_point in 0..=operation_counts[victim] {
            schedule.crash_points[victim] = Some(crash_point);
            final_contents.insert(scenario.check_schedule(&schedule).0);
            schedule_count += 1;
        }
        if schedule_count >= MIN_SCHEDULE_COUNT {
            break;
        }
    }
    assert_eq!(final_contents, [None, Some(0), Some(1), Some(OLD_CONTENT)].into());
}

#[test]
fn a_run_that_is_stopped_at_any_step_and_continues_after_its_successor_changes_nothing() {
    for seed in 0..20 {
        let scenario =
            Scenario { may_replace: true, remover: None, ..Scenario::generate(&mut Rng::with_seed(seed)) };
        let (_, [operation_count, _]) = scenario.check_schedule(&Schedule::default());
        let contents = Vec::from_iter((0..operation_count).map(|stop_point| {
            scenario.check_schedule(&Schedule { slices: vec![(stop_point, true)], ..Schedule::default() }).0
        }));
        // A run that was stopped before it had the lease starts after the other one, and legitimately wins.
        let acquisition = contents.iter().position(|&content| content == Some(1)).unwrap();
        assert!(
            acquisition < 12 && contents[acquisition..].iter().all(|&content| content == Some(1)),
            "{contents:?}"
        );
    }
}

#[test]
fn a_withdrawal_restores_the_old_data_set_and_after_a_crash_leaves_the_new_one() {
    for is_local in [false, true] {
        let scenario = Scenario {
            is_local,
            is_dataset: true,
            has_old_output: true,
            may_replace: true,
            is_relaunch: false,
            remover: None,
        };
        let run_until = |crash_point| {
            let schedule = Schedule { crash_points: [Some(crash_point), None], ..Schedule::default() };
            let scheduler = Scheduler::new(scenario.create_file_system(), schedule, is_local, |_| ());
            let directory = PartialDirectory::new(OUTPUT.as_ref());
            let [withdrawer, committer, reader] =
                [0, 1, RECOVERER].map(|index| Client { scheduler: &scheduler, index });
            let mut transaction = Transaction::acquire(committer, directory.clone(), None).unwrap();
            scenario.write_outputs(committer, &mut transaction).and_then(|()| transaction.close()).unwrap();
            let result = Transaction::acquire(withdrawer, directory.clone(), None)
                .and_then(|mut transaction| transaction.withdraw());
            scheduler.world.lock().time += LEASE_TIMEOUT.as_millis() as u64;
            recover_for_reading(reader, &directory).unwrap();
            let content = scenario.read_output(&mut scheduler.world.lock().file_system);
            (result.is_ok(), content)
        };
        let mut outcomes = Vec::from_iter((0..100).map(run_until));
        outcomes.dedup();
        assert_eq!(outcomes, [(false, Some(1)), (true, Some(OLD_CONTENT))]);
    }
}

#[test]
fn every_interleaving_of_a_commit_with_its_recovery_ends_with_a_whole_result() {
    for seed in 0..10_000 {
        let random = &mut Rng::with_seed(seed);
        // Run 0 is stopped near its commit, and run 1 during the recovery. Then they alternate in short slices.
        let mut slices = vec![(random.usize(30..60), true), (random.usize(..30), true)];
        slices.extend((0..random.usize(..6)).map(|_| (random.usize(..6), true)));
        Scenario::generate(random).check_schedule(&Schedule { slices, ..Schedule::default() });
    }
}
