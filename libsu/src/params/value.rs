//! The types that a parameter's text can be read as.

use std::path::PathBuf;

use crate::{Key, Result, invalid, require};

/// A type that a parameter can have.
pub trait Value: Sized {
    /// Reads all of `text`.
    fn parse(text: &str) -> Result<Self>;
}

impl Value for f64 {
    fn parse(text: &str) -> Result<Self> {
        text.parse()
            .ok()
            .filter(|number: &f64| number.is_finite())
            .ok_or_else(|| invalid!("'{text}' is not a number"))
    }
}

impl Value for f32 {
    fn parse(text: &str) -> Result<Self> {
        let number = f64::parse(text)? as f32;
        require!(number.is_finite(), "{text} is too large");
        Ok(number)
    }
}

macro_rules! integers {
    ($($integer:ty),*) => {$(
        impl Value for $integer {
            /// Also reads `1e2` and `100.0`, which are whole.
            fn parse(text: &str) -> Result<Self> {
                let number = f64::parse(text)?;
                require!(number.fract() == 0.0, "{text} is not a whole number");
                Self::try_from(number as i128).map_err(|_| invalid!("{text} is outside {} to {}", Self::MIN, Self::MAX))
            }
        }
    )*};
}
integers!(u16, i32, u32, i64, u64, usize);

impl Value for bool {
    /// Any whole number but 0 switches an option on, as in SU.
    fn parse(text: &str) -> Result<Self> {
        Ok(i64::parse(text)? != 0)
    }
}

impl Value for Key {
    fn parse(text: &str) -> Result<Self> {
        text.parse()
    }
}

impl Value for String {
    fn parse(text: &str) -> Result<Self> {
        Ok(text.into())
    }
}

impl Value for PathBuf {
    fn parse(text: &str) -> Result<Self> {
        Ok(text.into())
    }
}

impl<T: Value> Value for Vec<T> {
    fn parse(text: &str) -> Result<Self> {
        text.strip_suffix(',').unwrap_or(text).split(',').map(|item| T::parse(item.trim())).collect()
    }
}
