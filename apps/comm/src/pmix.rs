//! Reading job attributes from the PMIx client that Open MPI has loaded. MPI itself does not expose them.

#![allow(unsafe_code)]

use std::ffi::{CStr, c_char, c_int, c_void};
use std::{env, mem, ptr};

/// `PMIX_RANK_WILDCARD`, which selects attributes of the whole job.
const RANK_WILDCARD: u32 = u32::MAX - 1;
/// `PMIX_STRING`.
const STRING_TYPE: u16 = 3;

/// `pmix_proc_t`.
#[repr(C)]
struct Process {
    namespace: [u8; 256],
    rank: u32,
}

/// The start of `pmix_value_t`, with the string member of its union.
#[repr(C)]
struct Value {
    data_type: u16,
    string: *const c_char,
}

type GetFunction =
    unsafe extern "C" fn(*const Process, *const c_char, *const c_void, usize, *mut *mut Value) -> c_int;

/// The job's string attribute `key`, or `None` if it has none or PMIx is not initialised.
pub fn get_job_attribute(key: &CStr) -> Option<String> {
    let namespace = env::var("PMIX_NAMESPACE").ok()?;
    let mut process = Process { namespace: [0; 256], rank: RANK_WILDCARD };
    process.namespace[..255].get_mut(..namespace.len())?.copy_from_slice(namespace.as_bytes());
    // SAFETY: the symbol is null, or the function that the PMIx standard declares with this signature.
    let get_value = unsafe {
        mem::transmute::<*mut c_void, Option<GetFunction>>(libc::dlsym(
            libc::RTLD_DEFAULT,
            c"PMIx_Get".as_ptr(),
        ))
    }?;
    let mut value = ptr::null_mut();
    // SAFETY: both strings end in NUL. On success `value` points to a copy that the caller owns, whose union holds
    // a C string if its type says so. The copy is leaked, since older PMIx frees it only through a macro.
    unsafe {
        let status = get_value(&raw const process, key.as_ptr(), ptr::null(), 0, &raw mut value);
        let value = value.as_ref().filter(|value| status == 0 && value.data_type == STRING_TYPE)?;
        (!value.string.is_null()).then(|| CStr::from_ptr(value.string).to_string_lossy().into())
    }
}
