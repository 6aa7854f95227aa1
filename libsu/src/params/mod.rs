//! SU's parameter syntax: `name=value,value` on the command line, or in a file named by `par=`.

mod file;
mod value;

use std::collections::BTreeSet;
use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

pub use value::Value;

use crate::{Error, Result, invalid, require, spelling};

/// The names that SU's programs give their parameters. In a shared file, these are not typing slips.
const VOCABULARY: &str = include_str!("vocabulary.txt");

/// One `name=value`.
#[derive(Clone, Debug, PartialEq)]
pub struct Setting {
    /// What stands before `=`.
    pub name: String,
    /// What stands after it.
    pub value: String,
    /// The file and line, unless it is from the command line.
    pub origin: Option<String>,
}

impl Setting {
    fn parse<T: Value>(&self) -> Result<T> {
        T::parse(&self.value).map_err(|cause| invalid!("{}{}=: {cause}", self.place(), self.name))
    }

    fn place(&self) -> String {
        self.origin.as_ref().map_or_else(String::new, |origin| format!("{origin}: "))
    }
}

/// The parameters of one program: those from its `par=` file, and then those from its command line.
///
/// ```
/// use libsu::params::Params;
///
/// let params = Params::parse(&["vnmo=1500,2000".into(), "smute=2".into()])?;
/// assert_eq!(params.required::<Vec<f32>>("vnmo")?, [1500.0, 2000.0]);
/// assert_eq!(params.or("lmute", 25)?, 25);
/// assert!(params.check_names(&["vnmo", "lmute"]).is_err(), "smute is not known");
/// # Ok::<(), libsu::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Params {
    settings: Vec<Setting>,
    file: Option<PathBuf>,
    warnings: Arc<Mutex<BTreeSet<String>>>,
}

impl Params {
    /// Reads a program's arguments, all of the form `name=value`, and the file that they name.
    pub fn parse(args: &[String]) -> Result<Self> {
        let mut typed: Vec<Setting> = Vec::new();
        for arg in args {
            let Some((name, value)) = arg.split_once('=').filter(|(name, _)| !name.is_empty()) else {
                return Err(invalid!(
                    "{arg} is not of the form name=value. A list has commas and no spaces, \
                     and a file's name with spaces needs quotes"
                ));
            };
            typed.push(Setting { name: name.into(), value: value.into(), origin: None });
        }
        let files: Vec<_> = typed.extract_if(.., |setting| setting.name == "par").collect();
        require!(
            files.len() < 2,
            "par= is given {} times, and SU reads only the last. Join the files",
            files.len()
        );
        let file = files.first().map(|setting| PathBuf::from(&setting.value));
        let mut settings = file.as_deref().map(file::read).transpose()?.unwrap_or_default();
        settings.append(&mut typed);
        Ok(Self { settings, file, ..Self::default() })
    }

    /// Refuses what is not among `known`, and returns the names that the file holds for other programs.
    ///
    /// Every SU program accepts `verbose=`, so that name is always valid.
    pub fn check_names(&self, known: &[&str]) -> Result<BTreeSet<String>> {
        if !known.contains(&"verbose") {
            self.warn_if(self.or("verbose", false)?, &["verbose"], "in this operator");
        }
        let known = &[known, &["verbose"]].concat();
        let mut others = BTreeSet::new();
        for setting in self.settings.iter().filter(|setting| !known.contains(&setting.name.as_str())) {
            let name = setting.name.as_str();
            if setting.origin.is_none() || (!others.contains(name) && is_slip(name, known)) {
                let hint = spelling::hint(name, known.iter().copied().chain(["par"]));
                return Err(invalid!("{}unknown parameter {name}={hint}", setting.place()));
            }
            others.insert(setting.name.clone());
        }
        Ok(others)
    }

    /// The `par=` file.
    pub fn file(&self) -> Option<&Path> {
        self.file.as_deref()
    }

    /// Every setting, in the order in which later ones override earlier ones.
    pub fn settings(&self) -> &[Setting] {
        &self.settings
    }

    /// Whether `name` is given.
    pub fn has(&self, name: &str) -> bool {
        self.named(name).next().is_some()
    }

    /// The value of `name`: the last one given.
    pub fn get<T: Value>(&self, name: &str) -> Result<Option<T>> {
        self.named(name).next_back().map(Setting::parse).transpose()
    }

    /// The value of `name`, or `default`.
    pub fn or<T: Value>(&self, name: &str, default: T) -> Result<T> {
        Ok(self.get(name)?.unwrap_or(default))
    }

    /// The value of a parameter that has no default.
    pub fn required<T: Value>(&self, name: &str) -> Result<T> {
        self.get(name)?.ok_or_else(|| invalid!("{name}= is required"))
    }

    /// Every value of a parameter that is meant to be given `wanted` times.
    ///
    /// If the command line alone gives that many, they replace the file's.
    pub fn each<T: Value>(&self, name: &str, wanted: usize) -> Result<Vec<T>> {
        let replaced = self.named(name).filter(|setting| setting.origin.is_none()).count() == wanted;
        self.named(name).filter(|setting| !replaced || setting.origin.is_none()).map(Setting::parse).collect()
    }

    /// Hands the stage to SU's own program if any of `names` is given.
    pub fn refuse(&self, names: &[&str]) -> Result<()> {
        names.iter().find(|name| self.has(name)).map_or(Ok(()), |&name| Err(Error::NotBuiltIn(name.into())))
    }

    /// The list `name`, which has a value for each of the `count` values of the list `leader`.
    pub fn beside<T: Value + Clone>(
        &self,
        name: &str,
        default: T,
        leader: &str,
        count: usize,
    ) -> Result<Vec<T>> {
        let list = self.or(name, vec![default; count])?;
        require!(
            list.len() == count,
            "{leader}= has {count} values and {name}= has {}. They pair up",
            list.len()
        );
        Ok(list)
    }

    /// The file that `name` gives. An empty name gives none.
    pub fn path(&self, name: &str) -> Result<Option<PathBuf>> {
        Ok(self.get(name)?.filter(|path: &PathBuf| !path.as_os_str().is_empty()))
    }

    /// The value of `name`, which is above zero if it is given.
    pub fn positive<T: Value + PartialOrd + Default + Display>(&self, name: &str) -> Result<Option<T>> {
        let value: Option<T> = self.get(name)?;
        if let Some(value) = &value {
            require!(*value > T::default(), "{name}={value} must be positive");
        }
        Ok(value)
    }

    /// Notes a warning for each of `names` on the command line, if it is `idle` for the reason `why`.
    ///
    /// That is no error, since SU's scripts often switch an option off and leave its settings.
    pub fn warn_if(&self, idle: bool, names: &[&str], why: &str) {
        let is_typed = |name: &&&str| idle && self.named(name).any(|setting| setting.origin.is_none());
        let warnings = names.iter().filter(is_typed).map(|name| format!("{name}= has no effect {why}"));
        self.warnings.lock().unwrap_or_else(PoisonError::into_inner).extend(warnings);
    }

    /// Records that, if `condition` holds, the operator's samples intentionally differ from SU's as described.
    pub fn report_su_difference(&self, condition: bool, description: &str) {
        let notice = condition.then(|| format!("the samples differ from SU's: {description}"));
        self.warnings.lock().unwrap_or_else(PoisonError::into_inner).extend(notice);
    }

    /// What the user should be told, once an operator has been built from these parameters.
    pub fn warnings(&self) -> Vec<String> {
        self.warnings.lock().unwrap_or_else(PoisonError::into_inner).iter().cloned().collect()
    }

    fn named(&self, name: &str) -> impl DoubleEndedIterator<Item = &Setting> {
        self.settings.iter().filter(move |setting| setting.name == name)
    }
}

/// Whether `name` is likelier a misspelling of one of `known` than another program's parameter.
fn is_slip(name: &str, known: &[&str]) -> bool {
    let is_near = spelling::nearest(name, known.iter().copied())
        .is_some_and(|(ours, slips)| slips <= ours.len().min(6) / 3);
    is_near && !VOCABULARY.split_ascii_whitespace().any(|word| word == name)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn params(file: &str, typed: &str) -> Params {
        let par = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&par, format!("{file} verbose=0 # and a comment")).unwrap();
        let args = format!("{typed} par={}", par.path().display());
        Params::parse(&args.split_whitespace().map(String::from).collect::<Vec<_>>()).unwrap()
    }

    #[test]
    fn the_command_line_beats_the_file_and_the_last_value_wins() {
        let params = params("a=1 b=1 b=2 c=7 c=8", "a=3 a=4 c=9");
        assert_eq!((params.or("a", 0).unwrap(), params.or("b", 0).unwrap()), (4, 2));
        assert_eq!(params.each::<i32>("c", 1).unwrap(), [9]);
        assert_eq!(params.each::<i32>("c", 3).unwrap(), [7, 8, 9]);
    }

    #[test]
    fn an_idle_parameter_gets_a_warning_unless_a_shared_file_holds_it() {
        let params = params("a=1", "b=1 c=1");
        params.warn_if(true, &["a", "b", "d"], "here");
        params.warn_if(false, &["c"], "here");
        assert_eq!(params.warnings(), ["b= has no effect here"]);
    }

    #[test]
    fn numbers_are_read_whole_or_not_at_all() {
        assert_eq!(params("", "max=1e2").or("max", 0).unwrap(), 100);
        for bad in ["12abc", "1.5", "", "nan", "1,2", "3e10"] {
            assert!(params("", &format!("n={bad}")).get::<i32>("n").is_err(), "{bad}");
        }
        let error = params("\nv=1,,2", "").get::<Vec<f32>>("v").unwrap_err().to_string();
        assert!(error.ends_with("line 2: v=: '' is not a number"), "{error}");
    }

    #[test]
    fn a_shared_file_may_hold_other_programs_names_but_no_slips() {
        let known = ["vnmo", "smute", "lmute"];
        let others = params("vnmo=1 tmute=2 xmute=3 mine=4", "").check_names(&known).unwrap();
        assert_eq!(Vec::from_iter(others), ["mine", "tmute", "xmute"]);
        for (file, typed) in [("vmno=1", ""), ("VNMO=1", ""), ("", "vnom=1")] {
            let error = params(file, typed).check_names(&known).unwrap_err().to_string();
            assert!(error.ends_with("Did you mean vnmo?"), "{error}");
        }
        assert!(params("", "tmute=2").check_names(&known).is_err());
    }
}
