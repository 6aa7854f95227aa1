//! What must hold for every operator, checked on random parameters and traces.

mod against_su;
mod case;
mod promises;
mod reference;
mod stages;
