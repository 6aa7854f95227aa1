//! `suchw`: header keys computed from other keys.

use super::{Description, any_key};
use crate::operator::Effects;
use crate::params::Params;
use crate::{Header, Kernel, Key, KeySet, Operator, Result, require};

pub const DESCRIPTION: Description = Description {
    name: "suchw",
    summary: "compute header keys from one or two others",
    example: "suchw key1=gx,cdp key2=offset,gx key3=sx,sx c=1,1 d=1,2",
    parameters: &[
        ("key1", "cdp", "the keys to set"),
        ("key2", "cdp", "for each, the first key to read"),
        ("key3", "cdp", "and the second"),
        ("a", "0", "the constant"),
        ("b", "1", "the factor of key2"),
        ("c", "0", "the factor of key3"),
        ("d", "1", "the divisor"),
        ("e", "1", "the power of key2"),
        ("f", "1", "the power of key3"),
    ],
    notes: "key1 = (a + b·key2^e + c·key3^f) / d. Every list has a value for each of key1, and later keys see \
            the new values of earlier ones. An integer key drops the fraction, and a value that does not fit \
            is an error. Setting ns cuts the trace, or pads it with zeros.",
    build: Change::build,
};

struct Change(Vec<Formula>);

struct Formula {
    target: Key,
    constant: f64,
    /// A factor that is not zero, a key and its power.
    terms: Vec<(f64, Key, f64)>,
    divisor: f64,
}

impl Change {
    fn build(params: &Params) -> Result<Box<dyn Operator>> {
        let targets = params.or("key1", vec![Key::CDP])?;
        let keys = |name| params.beside(name, Key::CDP, "key1", targets.len());
        let numbers = |name, default: f64| params.beside(name, default, "key1", targets.len());
        let (constants, divisors) = (numbers("a", 0.0)?, numbers("d", 1.0)?);
        let terms = [
            (numbers("b", 1.0)?, keys("key2")?, numbers("e", 1.0)?),
            (numbers("c", 0.0)?, keys("key3")?, numbers("f", 1.0)?),
        ];
        require!(!divisors.contains(&0.0), "d= divides, and cannot be 0");
        params.warn_if(!params.has("c"), &["f"], "without c=");
        // SU demands key3= for several keys, needed or not.
        params.warn_if(!params.has("c") && targets.len() == 1, &["key3"], "without c=");
        let formulas = targets.iter().enumerate().map(|(at, &target)| {
            let terms = terms.iter().map(|(factors, keys, powers)| (factors[at], keys[at], powers[at]));
            let terms = terms.filter(|term| term.0 != 0.0).collect();
            Formula { target, constant: constants[at], terms, divisor: divisors[at] }
        });
        let formulas = Vec::from_iter(formulas);
        for (index, Formula { target, .. }) in formulas.iter().enumerate() {
            for &(_, key, _) in formulas[index + 1..].iter().flat_map(|formula| &formula.terms) {
                require!(
                    key == *target || key.offset != target.offset,
                    "{key} is read after {target} is set, and they share their header bytes. Use two stages"
                );
            }
        }
        Ok(Box::new(Self(formulas)))
    }
}

impl Formula {
    fn apply(&self, header: &mut Header) -> Result<()> {
        let sum = self.terms.iter().fold(self.constant, |sum, &(factor, key, power)| {
            let value = header.get_time(key);
            sum + factor * if power == 1.0 { value } else { value.powf(power) }
        });
        header.assign_value(self.target, sum / self.divisor)
    }
}

impl Operator for Change {
    fn effects(&self) -> Effects {
        let (mut reads, mut writes) = (KeySet::NONE, KeySet::NONE);
        for formula in &self.0 {
            reads =
                reads | KeySet::of(formula.terms.iter().map(|term| term.1).filter(|&key| !writes.has(key)));
            writes = writes | KeySet::of([formula.target]);
        }
        Effects { reads, writes: any_key::get_written_keys(writes), ..Effects::default() }
    }

    fn kernel(&self) -> Box<dyn Kernel + '_> {
        any_key::kernel(self.effects().writes, |_, header| {
            self.0.iter().try_for_each(|formula| formula.apply(header))
        })
    }
}

#[cfg(test)]
mod tests {
    use crate::Key;
    use crate::ops::testing::{assert_refused, noise, run, values};

    #[test]
    fn later_keys_see_the_new_values_of_earlier_ones() {
        let output = run("suchw key1=gx,cdp key2=offset,gx a=1,0 e=2,1 d=1,2", noise(2, 1));
        assert_eq!(values(&output, Key::CDP), [5000.0, 7813.0]);
    }

    #[test]
    fn a_value_that_does_not_fit_names_its_key_and_trace() {
        assert_refused(
            &noise(3, 1),
            &[
                ("suchw key1=tstat key2=offset b=300", "trace 2: tstat=37500 does not fit"),
                ("suchw key1=sx,sy a=1", "key1= has 2 values and a= has 1"),
                ("suchw d=0", "cannot be 0"),
            ],
        );
    }
}
