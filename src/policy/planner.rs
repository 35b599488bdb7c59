//! Makes the plan for a call: first the profile, then the route, the defaults and the checks.

use super::call::{Call, CallKind};
use super::plan::{Plan, Verbosity};
use super::{checks, choice, fill, job, job_environment, route, warnings};
use crate::failure::Failure;
use crate::request::Request;
use crate::site::{Profile, Site};
use crate::slurm::command::Command;

pub fn plan(
    call: &Call<'_>,
    site: Result<&Site<'_>, &Failure>,
    verbosity: Verbosity,
) -> Result<Plan, Failure> {
    let mut plan = Plan::new(call);
    let site = match site {
        Ok(site) => site,
        Err(_) if call.works_without_site_file() => return Ok(plan),
        Err(failure) => return Err(failure.clone()),
    };
    match plan.kind {
        CallKind::Help => return Ok(plan),
        CallKind::Step => {
            if let Some(profile) = choice::for_step(call, site)? {
                route::step(call, &profile, &mut plan)?;
                plan.profile = Some(profile.name);
            }
            return Ok(plan);
        }
        CallKind::Query | CallKind::Attach | CallKind::NewJob => {}
    }

    let so_far = choice::by_name_or_place(call, site)?;
    let may_follow_a_cluster = || !call.is_switched_off() && choice::has_clusters(site);
    if so_far.is_none() && verbosity < Verbosity::Everything && !may_follow_a_cluster() {
        return Ok(plan);
    }
    let slurm_conf = so_far.as_ref().and_then(|profile| profile.slurm_conf.clone());
    let request =
        Request::read(&call.line, call.env, call.table, call.machine, slurm_conf.as_deref())?;
    let had_profile = so_far.is_some();
    let profile = choice::by_users_cluster(call, site, &request, so_far)?;
    if let Some(profile) = &profile {
        route::command(call, site, profile, &request, &mut plan)?;
    }

    if plan.kind == CallKind::NewJob {
        let mut leftovers = Vec::new();
        if had_profile || profile.is_some() {
            job_environment::correct_profile(call, profile.as_ref(), &mut plan);
            leftovers = job_environment::leftovers(call, &request);
            leftovers.iter().for_each(|name| plan.unset_variable(call.env, name));
        }
        // srun alone would have read them as options, so its request is now another one.
        if call.name.command == Command::Srun && !leftovers.is_empty() {
            let env = call.env.without(&leftovers);
            let call = call.in_environment(&env);
            let request = Request::read(
                &call.line,
                call.env,
                call.table,
                call.machine,
                slurm_conf.as_deref(),
            )?;
            judge(&call, site, profile.as_ref(), request, verbosity, &mut plan)?;
        } else {
            judge(call, site, profile.as_ref(), request, verbosity, &mut plan)?;
        }
    }
    plan.profile = profile.map(|profile| profile.name);
    Ok(plan)
}

fn judge(
    call: &Call<'_>,
    site: &Site<'_>,
    profile: Option<&Profile>,
    request: Request,
    verbosity: Verbosity,
    plan: &mut Plan,
) -> Result<(), Failure> {
    match profile {
        Some(profile) => apply_policy(call, site, profile, &request, verbosity, plan)?,
        None if verbosity == Verbosity::Everything => {
            plan.findings.extend(warnings::of(call, &request, None, &[]))
        }
        None => {}
    }
    plan.show(request);
    Ok(())
}

fn apply_policy(
    call: &Call<'_>,
    site: &Site<'_>,
    profile: &Profile,
    request: &Request,
    verbosity: Verbosity,
    plan: &mut Plan,
) -> Result<(), Failure> {
    let policy = site.cached_policy(profile)?;
    let context = job::Context { call, request, profile, policy: &policy, verbosity };
    let mut defaults = if request.is_fully_read { fill::defaults(context)? } else { Vec::new() };
    defaults.retain(|default| !job_environment::passes_token_on(call, default));
    checks::run(context, &defaults, verbosity, &mut plan.findings)?;
    job_environment::let_steps_inherit(call, request, &defaults, plan);
    plan.added.extend(defaults);
    plan.help = policy.help.clone();
    Ok(())
}
