//! `sushw`: header keys set from each trace's place in the stream, or from a file.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use super::{Description, any_key};
use crate::dsp::Memo;
use crate::operator::{Effects, Scope};
use crate::params::Params;
use crate::{Kernel, Key, KeySet, Operator, Result, invalid, require};

pub const DESCRIPTION: Description = Description {
    name: "sushw",
    summary: "set header keys from the trace's position, or from a file",
    example: "sushw key=sx,offset a=6400,200 b=0,200 c=-100,0 j=32,32",
    parameters: &[
        ("key", "cdp", "the keys to set"),
        ("a", "0", "for each, the value on the first trace"),
        ("b", "0", "the step from trace to trace within a group"),
        ("c", "0", "the step from group to group"),
        ("d", "0", "a shift of the trace's position"),
        ("j", "0", "the traces in a group; 0 makes one group of all"),
        ("infile", "", "a file of bare floats, with a value for each key of each trace in turn"),
    ],
    notes: "key = a + b·(i mod j) + c·trunc(i / j), where i is d plus the trace's position from 0. Every list has \
            a value for each key. Traces beyond the end of infile= take the formula if any of it is given, and \
            otherwise pass unchanged, with a warning. An integer key drops the fraction, and a value that does \
            not fit is an error. Setting ns cuts the trace, or pads it with zeros.",
    build: Set::build,
};

/// How many traces' values are read from the file at once.
const PAGE: u64 = 1024;

struct Set {
    keys: Vec<Key>,
    /// One for each key, unless the file alone gives the values.
    formulas: Vec<Formula>,
    table: Option<Table>,
}

struct Formula {
    first: f64,
    trace_step: f64,
    group_step: f64,
    shift: f64,
    group: f64,
}

impl Formula {
    fn at(&self, place: u64) -> f64 {
        let position = place as f64 + self.shift;
        if self.group == 0.0 {
            return self.first + self.trace_step * position;
        }
        let groups = position / self.group;
        self.first
            + self.trace_step * (position - self.group * groups.floor())
            + self.group_step * groups.trunc()
    }

    fn varies(&self) -> bool {
        self.trace_step != 0.0 || (self.group_step != 0.0 && self.group != 0.0)
    }
}

/// The file of values, which is as long as the survey and so is read a page at a time.
struct Table {
    path: PathBuf,
    file: File,
    columns: usize,
    rows: u64,
}

impl Table {
    fn open(path: PathBuf, columns: usize) -> Result<Self> {
        let opened = File::open(&path).and_then(|file| Ok((file.metadata()?, file)));
        let (found, file) = opened.map_err(|error| invalid!("{}: {error}", path.display()))?;
        let row_bytes = (columns * size_of::<f32>()) as u64;
        require!(
            found.is_file() && found.len() % row_bytes == 0,
            "{}: is not a file with {columns} 32-bit floats for each trace. Does key= list all its columns?",
            path.display()
        );
        Ok(Self { path, file, columns, rows: found.len() / row_bytes })
    }

    fn page(&self, page: u64) -> Result<Vec<f32>> {
        let first = page * PAGE;
        let mut values = vec![0.0; PAGE.min(self.rows - first) as usize * self.columns];
        self.file
            .read_exact_at(
                bytemuck::cast_slice_mut(&mut values),
                first * (self.columns * size_of::<f32>()) as u64,
            )
            .map_err(|error| invalid!("{}: {error}", self.path.display()))?;
        Ok(values)
    }
}

impl Set {
    fn build(params: &Params) -> Result<Box<dyn Operator>> {
        const TERMS: [&str; 5] = ["a", "b", "c", "d", "j"];
        let keys = params.or("key", vec![Key::CDP])?;
        let table = params.path("infile")?.map(|path| Table::open(path, keys.len())).transpose()?;
        params.warn_if(!params.has("j"), &["c"], "without j=");
        let mut formulas = Vec::new();
        if table.is_none() || TERMS.iter().any(|name| params.has(name)) {
            let lists = TERMS.iter().map(|name| params.beside(name, 0.0, "key", keys.len()));
            let lists = lists.collect::<Result<Vec<_>>>()?;
            formulas.extend((0..keys.len()).map(|at| {
                let [first, trace_step, group_step, shift, group] =
                    std::array::from_fn(|term| lists[term][at]);
                Formula { first, trace_step, group_step, shift, group }
            }));
        }
        Ok(Box::new(Self { keys, formulas, table }))
    }
}

impl Operator for Set {
    fn effects(&self) -> Effects {
        let counts = self.table.is_some() || self.formulas.iter().any(Formula::varies);
        Effects {
            scope: if counts { Scope::Place } else { Scope::Trace },
            writes: any_key::get_written_keys(KeySet::of(self.keys.iter().copied())),
            reads_files: self.table.iter().map(|table| table.path.clone()).collect(),
            ..Effects::default()
        }
    }

    fn kernel(&self) -> Box<dyn Kernel + '_> {
        let mut page = Memo::default();
        any_key::kernel(self.effects().writes, move |place, header| {
            if let Some(table) = &self.table {
                if place < table.rows {
                    let values = page.get(place / PAGE, || table.page(place / PAGE))?;
                    let row = &values[(place % PAGE) as usize * table.columns..];
                    return self
                        .keys
                        .iter()
                        .zip(row)
                        .try_for_each(|(&key, &value)| header.assign_value(key, value.into()));
                }
                if place == table.rows && self.formulas.is_empty() {
                    let path = table.path.display();
                    let path = crate::escape::escape_line(&path.to_string());
                    eprintln!("sushw: warning: {path} ends after {place} traces. The rest pass unchanged");
                }
            }
            self.keys
                .iter()
                .zip(&self.formulas)
                .try_for_each(|(&key, formula)| header.assign_value(key, formula.at(place)))
        })
    }
}

#[cfg(test)]
mod tests {
    use crate::Key;
    use crate::operator::Scope;
    use crate::ops::build;
    use crate::ops::testing::{assert_refused, floats_file, noise, run, values};

    #[test]
    fn values_step_within_and_between_groups() {
        let output = run("sushw key=sx a=100 b=1 c=-10 d=1 j=3", noise(6, 1));
        assert_eq!(values(&output, Key::SX), [101.0, 102.0, 90.0, 91.0, 92.0, 80.0]);
    }

    #[test]
    fn only_values_that_vary_need_the_place() {
        let scope = |stage| build(stage).unwrap().effects().scope;
        assert_eq!(
            ["sushw a=4 j=3", "sushw b=1", "sushw c=1 j=2"].map(scope),
            [Scope::Trace, Scope::Place, Scope::Place]
        );
    }

    #[test]
    fn the_formula_takes_over_where_the_file_ends() {
        let folder = tempfile::tempdir().unwrap();
        let file = floats_file(folder.path(), "values", &Vec::from_iter((0..2200).map(|value| value as f32)));
        let output = run(&format!("sushw key=sy,gy infile={file} a=0,-1"), noise(1101, 1));
        assert_eq!(values(&output, Key::GY)[1098..], [2197.0, 2199.0, -1.0]);
        assert_refused(&output, &[(&format!("sushw key=sx,sy,gy infile={file}"), "all its columns")]);
    }

    #[test]
    fn setting_ns_changes_the_length_of_every_trace_alike() {
        let longer = run("sushw key=ns a=3", noise(2, 2));
        assert_eq!(longer.trace(1).samples, [noise(2, 2).trace(1).samples, &[0.0]].concat());
        assert_refused(
            &longer,
            &[("sushw key=ns a=1 b=1", "trace 2: it would have ns=2"), ("sushw key=ns", "ns=0")],
        );
    }
}
