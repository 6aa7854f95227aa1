//! Keeping denormal numbers from slowing a kernel.
//!
//! Many x86 cores take over a hundred cycles for a product that involves one. Clearing them from the input
//! is not enough: the squares of weak samples, and the dying tail of a recursive filter, make more.

/// Runs `work` with numbers below 1.2e-38 taken as zero, on the CPUs where they are slow.
#[inline]
pub fn without_denormals<R>(work: impl FnOnce() -> R) -> R {
    /// The call keeps the compiler from moving arithmetic across the change of mode.
    #[inline(never)]
    fn apart<R>(work: impl FnOnce() -> R) -> R {
        work()
    }

    #[cfg(target_arch = "x86_64")]
    let _restore = x86::Mode::flush();
    apart(work)
}

#[cfg(target_arch = "x86_64")]
#[allow(unsafe_code)]
mod x86 {
    use std::arch::asm;

    const FLUSH_RESULTS: u32 = 1 << 15;
    const FLUSH_OPERANDS: u32 = 1 << 6;

    /// The thread's earlier MXCSR register, which dropping this puts back.
    pub struct Mode(u32);

    impl Mode {
        pub fn flush() -> Self {
            let mut earlier = 0;
            // SAFETY: this stores four bytes, into `earlier`.
            unsafe { asm!("stmxcsr [{}]", in(reg) &raw mut earlier, options(nostack, preserves_flags)) };
            set(earlier | FLUSH_RESULTS | FLUSH_OPERANDS);
            Self(earlier)
        }
    }

    impl Drop for Mode {
        fn drop(&mut self) {
            set(self.0);
        }
    }

    fn set(mode: u32) {
        // SAFETY: every x86-64 CPU has both bits, and rounding and exception masks stay as they were. The
        // compiler assumes the default mode, so what it folds may keep a denormal that the CPU would flush.
        // No unsafe code here depends on the value of a float.
        unsafe { asm!("ldmxcsr [{}]", in(reg) &raw const mode, options(nostack)) };
    }

    #[test]
    fn denormals_vanish_inside_and_only_inside() {
        let halve = || (std::hint::black_box(f32::MIN_POSITIVE) * 0.5).to_bits();
        assert_eq!(super::without_denormals(halve), 0);
        assert_ne!(halve(), 0);
    }
}
