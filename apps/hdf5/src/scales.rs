//! Dimension scales, which name and label the axes of the arrays.

use std::ffi::{CString, c_char, c_int, c_uint};

use hdf5::{Dataset, File, Result};
use libsu::header::{Quantity, SampleAxis};

use crate::set_text;

/// The name by which netCDF knows a dimension without values. `xarray` would load any values into memory whole.
const BARE_DIMENSION: &str = "This is a netCDF dimension but not a netCDF variable.";

/// Names the first dimension of `arrays`.
pub fn trace_dimension(file: &File, traces: usize, arrays: &[&Dataset]) -> Result<()> {
    let scale = file.new_dataset::<f32>().chunk(1).shape(traces..).create("trace")?;
    attach(&scale, &format!("{BARE_DIMENSION}{traces:10}"), arrays, 0)
}

/// Names and labels the second dimension of `samples`.
pub fn sample_dimension(file: &File, axis: SampleAxis, ns: usize, samples: &Dataset) -> Result<()> {
    let (name, meaning) = match axis.quantity {
        Quantity::Time => ("time", "time"),
        Quantity::Position => ("position", "depth, frequency or other position, from f1 and d1"),
        Quantity::Index => ("sample", "sample number: the traces have no time axis in common"),
    };
    // Headers hold whole microseconds. Rounding to them gives the double that a user means by typing 0.036.
    let tidy = |value: f64| if axis.quantity == Quantity::Time { (value * 1e6).round() / 1e6 } else { value };
    let values = Vec::from_iter((0..ns).map(|index| tidy(axis.at(index as f64))));
    let scale = file.new_dataset_builder().with_data(&values).create(name)?;
    set_text(&scale, "long_name", meaning)?;
    if axis.quantity == Quantity::Time {
        set_text(&scale, "units", "s")?;
    }
    attach(&scale, name, &[samples], 1)
}

/// Makes `scale` a dimension scale, of that `dimension` of each of `arrays`.
///
/// The Rust bindings lack these two calls of HDF5's high-level library.
#[expect(unsafe_code)]
fn attach(scale: &Dataset, name: &str, arrays: &[&Dataset], dimension: c_uint) -> Result<()> {
    #[link(name = "hdf5_hl")]
    unsafe extern "C" {
        fn H5DSset_scale(scale: i64, name: *const c_char) -> c_int;
        fn H5DSattach_scale(array: i64, scale: i64, dimension: c_uint) -> c_int;
    }
    let name = CString::new(name).expect("our names have no NUL");
    hdf5::sync::sync(|| {
        // SAFETY: the handle is open, the name outlives the call, and the library's lock is held.
        hdf5::h5check(unsafe { H5DSset_scale(scale.id(), name.as_ptr()) })?;
        arrays.iter().try_for_each(|array| {
            // SAFETY: both handles are open, and the library's lock is held.
            hdf5::h5check(unsafe { H5DSattach_scale(array.id(), scale.id(), dimension) }).map(drop)
        })
    })
}
