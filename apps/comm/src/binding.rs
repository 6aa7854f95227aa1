//! Distinguishing Open MPI's default CPU binding from one that the user requested.

use std::os::unix::process::parent_id;
use std::{env, fs};

use crate::World;
use crate::pmix::get_job_attribute;

/// MCA parameters that name the CPUs of ranks, in Open MPI 4 and 5.
const CPU_LIST_VARIABLES: [&str; 4] = [
    "OMPI_MCA_hwloc_base_cpu_list",
    "OMPI_MCA_hwloc_base_cpu_set",
    "OMPI_MCA_orte_rankfile",
    "PRTE_MCA_hwloc_default_cpu_list",
];
/// MCA parameters that request a binding if they contain `PE=`.
const MAPPING_VARIABLES: [&str; 3] =
    ["OMPI_MCA_rmaps_base_mapping_policy", "PRTE_MCA_rmaps_default_mapping_policy", "PRTE_MCA_mapby"];

impl World {
    /// Whether Open MPI bound this rank although the user requested no binding. `count_cores` returns the number
    /// of cores in its affinity mask.
    pub fn has_default_binding(count_cores: impl FnOnce() -> usize) -> bool {
        let is_set = |name| env::var_os(name).is_some();
        if CPU_LIST_VARIABLES.into_iter().any(is_set)
            || MAPPING_VARIABLES.into_iter().flat_map(env::var).any(|policy| has_cpus_per_rank(&policy))
        {
            return false;
        }
        // Open MPI 4 exports the options of mpirun as MCA parameters. Open MPI 5 exports none.
        if !is_set("PRTE_LAUNCHED") {
            return is_set("OMPI_MCA_orte_bound_at_launch") && !is_set("OMPI_MCA_hwloc_base_binding_policy");
        }
        let (Some(binding), Some(mapping)) =
            (get_job_attribute(c"pmix.bindto"), get_job_attribute(c"pmix.mapby"))
        else {
            return false;
        };
        let launcher_command = fs::read(format!("/proc/{}/cmdline", parent_id())).unwrap_or_default();
        is_default_policy(&binding, &mapping, count_cores())
            && !has_binding_option(&String::from_utf8_lossy(&launcher_command), env::args_os().len())
    }
}

fn has_cpus_per_rank(mapping_policy: &str) -> bool {
    mapping_policy.to_lowercase().contains(":pe=")
}

/// PRRTE adds `IF-SUPPORTED` to each `binding` that it selects itself. It also does so for a CPU list, a rank file
/// and `PE=N`, of which `mapping` shows the first two, and `core_count` the last if N exceeds 1.
fn is_default_policy(binding: &str, mapping: &str, core_count: usize) -> bool {
    let has_several_cores =
        core_count > 1 && ["CORE", "HWTHREAD"].iter().any(|unit| binding.starts_with(unit));
    binding.contains("IF-SUPPORTED")
        && !has_several_cores
        && !["PE-LIST", "BYUSER"].iter().any(|policy| mapping.starts_with(policy))
}

/// Whether `launcher_command`, which is NUL-separated, requests a binding that [`is_default_policy`] cannot detect.
/// Its last `own_argument_count` arguments are the rank's command.
fn has_binding_option(launcher_command: &str, own_argument_count: usize) -> bool {
    launcher_command.rsplit_terminator('\0').skip(own_argument_count).any(|argument| {
        has_cpus_per_rank(argument)
            || argument.contains("-cpus-per-")
            || argument.to_lowercase().contains(":if-supported")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_policy_that_prrte_selected_is_the_default() {
        assert!(is_default_policy("CORE:IF-SUPPORTED", "BYCORE:NOOVERSUBSCRIBE", 1));
        assert!(is_default_policy("NUMA:IF-SUPPORTED", "BYNUMA", 16));
        assert!(!is_default_policy("CORE", "BYCORE", 1));
        assert!(!is_default_policy("CORE:IF-SUPPORTED", "BYSLOT", 4));
        assert!(!is_default_policy("CORE:IF-SUPPORTED", "PE-LIST:NOOVERSUBSCRIBE", 1));
    }

    #[test]
    fn the_arguments_of_the_rank_are_not_launcher_options() {
        assert!(has_binding_option("prterun\0--map-by\0slot:PE=1\0su-info\0line\0", 2));
        assert!(!has_binding_option("prterun\0su-info\0slot:PE=1\0", 2));
    }
}
