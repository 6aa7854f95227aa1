//! docs/operators.md, which is made from the operators' descriptions.

use std::fmt::Write;

use libsu::ops::{self, BUILT_IN};

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/operators.md");
const REGENERATE: &str = "UPDATE_DOCS=1 cargo test -p libsu --test operators reference";

fn page() -> Result<String, std::fmt::Error> {
    let mut page = format!(
        "# Operators\n\n\
         <!-- Made from the descriptions in libsu/src/ops. Edit those, and run: {REGENERATE} -->\n\n\
         These stages are built in, under the names and parameters of SU's programs. Each also takes `par=FILE` and `verbose=`.\n\
         [Differences from SU](su-differences.md) lists where their results depart from SU's.\n\n\
         | Operator | What it does |\n|---|---|\n"
    );
    for operator in BUILT_IN {
        writeln!(page, "| [`{0}`](#{0}) | {1} |", operator.name, operator.summary)?;
    }
    for operator in BUILT_IN {
        writeln!(page, "\n## {}\n\n    {}\n", operator.name, operator.example)?;
        if !operator.parameters.is_empty() {
            writeln!(page, "| Parameter | Default | Meaning |\n|---|---|---|")?;
            for (name, default, meaning) in operator.parameters {
                writeln!(page, "| `{name}` | {default} | {meaning} |")?;
            }
            writeln!(page)?;
        }
        writeln!(page, "{}", operator.notes)?;
    }
    Ok(page)
}

#[test]
fn the_page_matches_the_descriptions() {
    let page = page().unwrap();
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(PAGE, &page).unwrap();
    }
    assert!(
        std::fs::read_to_string(PAGE).is_ok_and(|found| found == page),
        "docs/operators.md is stale. Run: {REGENERATE}"
    );
}

#[test]
fn every_example_builds() {
    for operator in BUILT_IN {
        ops::build(operator.example).unwrap();
    }
}
