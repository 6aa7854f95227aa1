//! `segyclean`: clearing the keys that SU keeps where SEG-Y leaves the header to its writer.

use super::Description;
use crate::operator::{Effects, each_trace};
use crate::{Kernel, Key, KeySet, Operator};

pub const DESCRIPTION: Description = Description {
    name: "segyclean",
    summary: "zero SU's own header keys, where a SEG-Y file may hold anything",
    example: "segyclean",
    parameters: &[],
    notes: "Sets d1, f1, d2, f2, ungpow, unscale, ntr and mark to zero.",
    build: |_| Ok(Box::new(Clean)),
};

const KEYS: [Key; 8] = [Key::D1, Key::F1, Key::D2, Key::F2, Key::UNGPOW, Key::UNSCALE, Key::NTR, Key::MARK];

struct Clean;

impl Operator for Clean {
    fn effects(&self) -> Effects {
        Effects { writes: KeySet::of(KEYS), ..Effects::default() }
    }

    fn kernel(&self) -> Box<dyn Kernel + '_> {
        each_trace(|trace| KEYS.into_iter().try_for_each(|key| trace.header.set(key, 0)))
    }
}

#[cfg(test)]
mod tests {
    use crate::ops::testing::{noise, run};

    #[test]
    fn only_the_keys_of_su_are_cleared() {
        let cleaned = run("sushw key=d1,f2,unscale,ntr,mark a=1,2,3,4,5 | segyclean", noise(2, 4));
        assert_eq!(cleaned.bytes(), noise(2, 4).bytes());
    }
}
