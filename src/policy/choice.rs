//! Which profile a call is under.

use super::call::Call;
use crate::environment;
use crate::failure::Failure;
use crate::request::Request;
use crate::site::{Profile, Site};
use crate::slurm::variables;

/// The suffix; else SLURMWRAP_PROFILE, the enclosing job's cluster, or the host.
pub fn by_name_or_place(call: &Call<'_>, site: &Site<'_>) -> Result<Option<Profile>, Failure> {
    if call.is_switched_off() {
        return Ok(None);
    }
    if let Some(name) = call.name.suffix.as_ref().or(call.env.non_empty(environment::PROFILE)) {
        return site.profile(name).map(Some);
    }
    let enclosing =
        call.env.non_empty(variables::CLUSTER_NAME).filter(|_| call.env.is_inside_job());
    if let Some(cluster) = enclosing
        && let Some(profile) = site.first_profile(|profile| profile.is_of_cluster(cluster))?
    {
        return Ok(Some(profile));
    }
    let host = call.machine.host();
    // A route would send `scancel $SLURM_JOB_ID` to an unrelated job of the same id.
    let leads_away = |profile: &Profile| {
        enclosing.is_some() && profile.cluster.is_some() && !call.is_local(profile)
    };
    Ok(site
        .first_profile(|profile| profile.is_for_host(&host))?
        .filter(|profile| !leads_away(profile)))
}

/// With a plain name, the policy is that of the cluster that the user chose.
pub fn by_users_cluster(
    call: &Call<'_>,
    site: &Site<'_>,
    request: &Request,
    so_far: Option<Profile>,
) -> Result<Option<Profile>, Failure> {
    let Some(chosen) = request.clusters().filter(|_| call.is_plain() && !call.is_switched_off())
    else {
        return Ok(so_far);
    };
    match so_far {
        Some(profile) if profile.cluster.is_none() || profile.is_of_cluster(chosen.text()) => {
            Ok(Some(profile))
        }
        _ => site.first_profile(|profile| profile.is_of_cluster(chosen.text())),
    }
}

/// Whether naming a cluster could bring a call under a profile.
pub fn has_clusters(site: &Site<'_>) -> bool {
    !matches!(site.first_profile(|profile| profile.cluster.is_some()), Ok(None))
}

/// A step has a profile only by its suffix, and a mistake in that profile must not stop a running job.
pub fn for_step(call: &Call<'_>, site: &Site<'_>) -> Result<Option<Profile>, Failure> {
    match call.name.suffix.as_ref().map(|name| (name, site.profile(name))) {
        Some((name, Err(_))) if site.profile_names().any(|known| known == name) => Ok(None),
        found => found.map(|(_, profile)| profile).transpose(),
    }
}
