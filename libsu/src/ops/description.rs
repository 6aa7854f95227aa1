//! The one description of an operator, from which its help and its parameter checks come.

use std::fmt;

use crate::params::Params;
use crate::{Operator, Result};

/// A parameter: its name, its default as the user would type it (or nothing), and what it does.
pub type Parameter = (&'static str, &'static str, &'static str);

/// What users are told of an operator, and how it is made.
#[derive(Clone, Copy)]
pub struct Description {
    /// The name of its stage in a pipeline.
    pub name: &'static str,
    /// What it does, in one line.
    pub summary: &'static str,
    /// A stage that uses it.
    pub example: &'static str,
    /// Every parameter that it takes. Any other is an error.
    pub parameters: &'static [Parameter],
    /// The rest: how parameters combine, and the headers that it reads and changes.
    pub notes: &'static str,
    /// Checks the parameters' values and makes the operator.
    pub build: fn(&Params) -> Result<Box<dyn Operator>>,
}

impl Description {
    /// The names of the parameters.
    pub fn names(&self) -> Vec<&'static str> {
        self.parameters.iter().map(|&(name, ..)| name).collect()
    }
}

impl fmt::Display for Description {
    /// The help text.
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        writeln!(f, "{}: {}\n\n    {}\n", self.name, self.summary, self.example)?;
        let width =
            self.parameters.iter().map(|(name, default, _)| name.len() + default.len()).max().unwrap_or(0);
        for (name, default, meaning) in self.parameters {
            writeln!(f, "  {name}={default:0$}  {meaning}", width - name.len())?;
        }
        writeln!(f, "\n{}", self.notes)
    }
}
