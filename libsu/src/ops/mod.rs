//! The built-in operators, under the names of SU's programs.

mod any_key;
mod description;
mod sampling;
mod segyclean;
mod subfilt;
mod suchw;
mod sufilter;
mod sugain;
mod sukill;
mod sumute;
mod sunmo;
mod supef;
mod suresamp;
mod sushw;
mod sustack;
mod sustatic;
mod suvelan;
mod suwind;
#[cfg(test)]
mod testing;

pub use description::{Description, Parameter};

use crate::params::Params;
use crate::{Operator, Result, invalid, pipeline, require, spelling};

/// Every built-in operator. The sort is not one: it moves traces, and the engine does that.
pub const BUILT_IN: &[Description] = &[
    segyclean::DESCRIPTION,
    subfilt::DESCRIPTION,
    suchw::DESCRIPTION,
    sufilter::DESCRIPTION,
    sugain::DESCRIPTION,
    sukill::DESCRIPTION,
    sumute::DESCRIPTION,
    sunmo::DESCRIPTION,
    supef::DESCRIPTION,
    suresamp::DESCRIPTION,
    sushw::DESCRIPTION,
    sustack::DESCRIPTION,
    sustatic::DESCRIPTION,
    suvelan::DESCRIPTION,
    suwind::DESCRIPTION,
];

/// Makes the built-in operator for one stage, such as `sunmo vnmo=1800`, and prints any warnings.
pub fn build(stage: &str) -> Result<Box<dyn Operator>> {
    let commands = pipeline::parse(stage)?;
    require!(commands.len() == 1, "{stage} is more than one stage");
    let (name, params) = (&commands[0].program, Params::parse(&commands[0].args)?);
    let description = BUILT_IN.iter().find(|description| description.name == name).ok_or_else(|| {
        invalid!("unknown operator {name}{}", spelling::hint(name, BUILT_IN.iter().map(|known| known.name)))
    })?;
    params.check_names(&description.names())?;
    let operator = (description.build)(&params)?;
    params.warnings().iter().for_each(|warning| eprintln!("{name}: warning: {warning}"));
    Ok(operator)
}
