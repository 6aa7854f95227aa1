//! The text of an SU pipeline: programs and their arguments, between `|`.

use std::fmt;
use std::path::Path;

use crate::words::{self, Word};
use crate::{Result, invalid, require};

/// One program of a pipeline.
#[derive(Clone, Debug, PartialEq)]
pub struct Command {
    /// The program's name or path.
    pub program: String,
    /// Its arguments, without their quotes.
    pub args: Vec<String>,
}

impl fmt::Display for Command {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.program)?;
        self.args.iter().try_for_each(|arg| write!(f, " {arg}"))
    }
}

/// Parses the pipeline in a file.
pub fn read(path: &Path) -> Result<Vec<Command>> {
    parse(&words::read_text(path)?).map_err(|error| invalid!("{}: {error}", path.display()))
}

/// Parses a pipeline, written as in a shell script. No shell runs it, so what needs one is refused.
///
/// ```
/// let stages = libsu::pipeline::parse("susort cdp offset | sunmo par='my velocities'")?;
/// assert_eq!(stages[1].args, ["par=my velocities"]);
/// # Ok::<(), libsu::Error>(())
/// ```
pub fn parse(text: &str) -> Result<Vec<Command>> {
    let mut stages: Vec<Vec<String>> = vec![Vec::new()];
    let mut line_ended = false;
    for Word { text: word, line, is_mark } in words::split(text, &['|', '\n', '<', '>', '$', '`', ';', '&'])?
    {
        let stage = stages.last_mut().expect("there is always a stage");
        let fault = match (is_mark, word.as_str()) {
            (false, _) if line_ended && !word.contains('=') => {
                "starts a second command. End the line before it with | or \\"
            }
            (false, _) => {
                stage.push(word);
                line_ended = false;
                continue;
            }
            (true, "\n") => {
                line_ended = !stage.is_empty();
                continue;
            }
            (true, "|") if stage.is_empty() => "has no program before it",
            (true, "|") => {
                stages.push(Vec::new());
                line_ended = false;
                continue;
            }
            (true, "<" | ">") => {
                "redirects, and no shell runs the pipeline. Name the input and output as IN and OUT"
            }
            (true, "$" | "`") => {
                "substitutes, and no shell runs the pipeline. Write the value, or let your own shell do it \
                 inside double quotes"
            }
            (true, _) => "starts a second command. Give one pipeline",
        };
        let place = if text.trim_end().contains('\n') { format!("line {line}: ") } else { String::new() };
        return Err(invalid!("{place}{word} in the pipeline {fault}"));
    }
    require!(!stages[0].is_empty(), "the pipeline is empty");
    require!(stages.iter().all(|stage| !stage.is_empty()), "the pipeline ends with |");
    Ok(stages.into_iter().map(|mut args| Command { program: args.remove(0), args }).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stages(text: &str) -> Vec<String> {
        parse(text).unwrap().iter().map(Command::to_string).collect()
    }

    #[test]
    fn a_script_has_comments_and_continued_lines() {
        let script =
            "#!/bin/sh\r\n# stack it\r\nsusort cdp \\ \r\n  offset |  # by CDP\r\n\r\nsunmo|sustack\r\n";
        assert_eq!(stages(script), ["susort cdp offset", "sunmo", "sustack"]);
    }

    #[test]
    fn quotes_protect_what_a_shell_would_act_on() {
        let stage = &parse(r#"prog a='x | $y > z' b="p; \"q\"" c=\&#"#).unwrap()[0];
        assert_eq!(stage.args, ["a=x | $y > z", r#"b=p; "q""#, "c=&#"]);
    }

    #[test]
    fn what_needs_a_shell_is_refused_with_a_hint() {
        for (text, hint) in [
            ("sunmo <in.su", "IN and OUT"),
            ("sunmo 2>log", "IN and OUT"),
            ("sunmo vnmo=$V", "Write the value"),
            ("sunmo vnmo=\"`cat v`\"", "Write the value"),
            ("sunmo; sustack", "one pipeline"),
            ("sunmo\nsustack", "line 2: sustack"),
            ("sunmo || sustack", "no program"),
            ("sunmo |", "ends with |"),
            (" # nothing", "empty"),
            ("sunmo par='v", "not closed"),
        ] {
            let error = parse(text).unwrap_err().to_string();
            assert!(error.contains(hint), "{text}: {error}");
        }
    }
}
