//! What we write, read by the Python libraries that users have, and the reverse.

use super::with_cube;
use crate::support::{Sandbox, skip};

/// Runs a script with the Python that `scripts/test` sets up, if there is one.
fn python(sandbox: &Sandbox, script: &str) -> Option<()> {
    if std::env::var_os("PARSU_PYTHON").is_none() {
        skip("PARSU_PYTHON does not name a Python with segyio, ObsPy, h5py and xarray");
        return None;
    }
    sandbox.write("script.py", script);
    sandbox.run(0, r#""$PARSU_PYTHON" script.py"#).succeeds();
    Some(())
}

#[test]
fn segyio_reads_our_ieee_and_ibm_files() {
    let sandbox = with_cube();
    sandbox.run(3, "su-parsort cube ieee.sgy iline xline").succeeds();
    sandbox.run(3, "su-join cube ibm.sgy --ibm").succeeds();
    let script = r"
import numpy, segyio
for name in 'ieee.sgy', 'ibm.sgy':
    with segyio.open(name) as file:
        assert list(file.ilines) == list(range(10, 16)) and list(file.xlines) == list(range(200, 205))
        assert segyio.tools.dt(file) == 4000
        assert (file.trace.raw[:] == numpy.add.outer(numpy.arange(30), numpy.arange(50) / 64)).all()
";
    python(&sandbox, script);
}

#[test]
fn segyio_and_obspy_read_the_time_axis_of_every_kind_of_output() {
    let sandbox = with_cube();
    sandbox.write("48khz", super::times::build_48_khz_file());
    for arguments in [
        "cube ieee.sgy suwind",
        "cube ibm.sgy suwind --ibm",
        "cube little.sgy suwind --out-order little",
        "cube stack.sgy 'susort cdp | sustack'",
        "cube scaled.sgy 'sushw key=dt a=500 | suwind itmin=3'",
        "cube long.sgy 'suwind count=2 nt=40000'",
        "cube coarse.sgy 'suresamp dt=0.04 nt=5'",
        "48khz exact.sgy suwind",
    ] {
        sandbox.run(0, &format!("su-parrun {arguments}")).succeeds();
    }
    sandbox.run(0, "su-synth generated.sgy --shots 1 --ns 50").succeeds();
    // Neither library reads the exact interval, and segyio takes the 16-bit one as signed.
    let script = r"
import numpy, obspy, segyio
axes = {name: (50, 4000, 0) for name in ('ieee', 'ibm', 'little', 'stack', 'generated')}
axes.update(scaled=(47, 500, 1.5), long=(40000, 4000, 0), coarse=(5, 40000, 0), exact=(4800, 21, 0))
for name, (ns, dt, delay) in axes.items():
    stream = obspy.read(f'{name}.sgy', format='SEGY', unpack_trace_headers=True)
    stats, header = stream[-1].stats, stream[-1].stats.segy.trace_header
    assert (stats.npts, round(stats.delta * 1e6)) == (ns, dt), name
    assert header.delay_recording_time / max(-header.scalar_to_be_applied_to_times, 1) == delay, name
    with segyio.open(f'{name}.sgy', ignore_geometry=True, endian='little' if name == 'little' else 'big') as file:
        assert (file.trace.raw[:] == [trace.data for trace in stream]).all(), name
        assert file.bin[segyio.BinField.Interval] % 65536 == dt, name
        assert dt > 32767 or numpy.allclose(file.samples, delay + numpy.arange(ns) * dt / 1000), name
";
    python(&sandbox, script);
}

#[test]
fn we_read_what_segyio_writes() {
    let sandbox = Sandbox::new();
    let script = r"
import numpy, segyio
for code, kind in (1, 'f4'), (2, 'i4'), (3, 'i2'), (5, 'f4'), (8, 'i1'):
    segyio.tools.from_array3D(f'{code}.sgy', (numpy.arange(120) - 60).astype(kind).reshape(2, 3, 20), format=code)
";
    let Some(()) = python(&sandbox, script) else { return };
    for code in [1, 2, 3, 5, 8] {
        sandbox.run(0, &format!("su-join {code}.sgy {code}.su")).succeeds();
        let samples: Vec<f32> =
            sandbox.traces(&format!("{code}.su")).iter().flat_map(|trace| trace.samples.to_vec()).collect();
        assert_eq!(samples, Vec::from_iter((-60..60).map(|value| value as f32)), "format {code}");
    }
}

#[test]
#[cfg(feature = "hdf5")]
fn h5py_and_xarray_open_our_hdf5() {
    let sandbox = with_cube();
    sandbox.run(3, "su-split cube parts --out-order big").succeeds();
    sandbox.run(3, "su-parrun parts out.h5 'sugain scale=2'").succeeds();
    let script = r"
import h5py, numpy, xarray
wanted = 2 * numpy.add.outer(numpy.arange(30), numpy.arange(50) / 64)
with h5py.File('out.h5') as file:
    assert (file['samples'][:] == wanted).all() and file['samples'].chunks
    assert list(file['iline'][:6]) == [10] * 5 + [11] and 'offset' not in file
    assert numpy.allclose(file['samples'].dims[1][0][:3], [0, 0.004, 0.008])
cube = xarray.open_dataset('out.h5')
assert cube.samples.dims == ('trace', 'time') and (cube.samples.values == wanted).all()
assert 'su-split' in cube.history and 'sugain scale=2' in cube.history and 'A TEST CUBE' in cube.text_header
";
    python(&sandbox, script);
}
