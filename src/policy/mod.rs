//! From a call and a site file to a plan: the profile, the route, the defaults and the checks.

mod checks;
mod choice;
mod conditions;
mod fill;
mod fixes;
mod gpu_fixes;
mod job;
mod job_environment;
mod limits;
mod loop_guard;
mod node_size;
mod plan;
mod query_scope;
mod role;
mod route;
mod rule_checks;
mod warnings;

pub use fill::{as_setting, type_picks_partition};
pub use plan::Plan;
pub use role::Role;

use bstr::BString;

use crate::environment::{self, Environment, NO_PROFILE};
use crate::failure::Failure;
use crate::machine::Machine;
use crate::name::WrappedName;
use crate::request::{CommandLine, Request};
use crate::site::{Profile, Site};
use crate::slurm::command::Command;
use crate::slurm::options::{Installation, Table};

/// One use of a wrapped command.
pub struct Call<'a> {
    pub name: WrappedName,
    pub line: CommandLine,
    pub table: Table<'a>,
    pub env: &'a Environment,
    pub machine: &'a dyn Machine,
}

/// How much of the plan anyone will see. What nobody sees is not worked out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Detail {
    Verdict,
    Warnings,
    /// Also the request of a call that no profile touches.
    Everything,
}

impl<'a> Call<'a> {
    pub fn new(
        name: WrappedName,
        args: Vec<BString>,
        slurm: &'a Installation,
        env: &'a Environment,
        machine: &'a dyn Machine,
    ) -> Self {
        let table = Table::of(name.command, slurm);
        let line = CommandLine::read(name.command, args, env, table, machine);
        Self { name, line, table, env, machine }
    }

    fn in_environment(&self, env: &'a Environment) -> Self {
        let Self { table, machine, .. } = *self;
        let line =
            CommandLine::read(self.name.command, self.line.args.clone(), env, table, machine);
        Self { name: self.name.clone(), line, table, env, machine }
    }

    /// Whether it is a plain name that the site file could give a route.
    pub fn seeks_a_profile(&self) -> bool {
        self.is_plain()
            && !self.is_switched_off()
            && !matches!(Role::of(self), Role::Printing | Role::Step)
    }

    fn is_plain(&self) -> bool {
        self.name.suffix.is_none()
    }

    /// Whether Slurm's commands surely reach the profile's cluster with no route.
    fn is_local(&self, profile: &Profile) -> bool {
        self.machine.local_cluster().is_some_and(|local| profile.is_of_cluster(&local))
    }

    fn is_switched_off(&self) -> bool {
        self.is_plain() && self.env.get(environment::PROFILE).is_some_and(|name| name == NO_PROFILE)
    }

    /// What must go on working while the site file is missing or broken.
    fn outlives_the_site_file(&self) -> bool {
        match Role::of(self) {
            Role::Printing | Role::Step => true,
            Role::Query | Role::Attach
                if self.is_plain() && self.env.non_empty(environment::PROFILE).is_none() =>
            {
                true
            }
            _ => self.is_switched_off(),
        }
    }
}

pub fn plan(
    call: &Call<'_>,
    site: Result<&Site<'_>, &Failure>,
    detail: Detail,
) -> Result<Plan, Failure> {
    let mut plan = Plan::new(call);
    let site = match site {
        Ok(site) => site,
        Err(_) if call.outlives_the_site_file() => return Ok(plan),
        Err(failure) => return Err(failure.clone()),
    };
    match plan.role {
        Role::Printing => return Ok(plan),
        Role::Step => {
            if let Some(profile) = choice::for_step(call, site)? {
                route::step(call, &profile, &mut plan)?;
                plan.profile = Some(profile.name);
            }
            return Ok(plan);
        }
        Role::Query | Role::Attach | Role::NewJob => {}
    }

    let so_far = choice::by_name_or_place(call, site)?;
    let may_follow_a_cluster = || !call.is_switched_off() && choice::has_clusters(site);
    if so_far.is_none() && detail < Detail::Everything && !may_follow_a_cluster() {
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

    if plan.role == Role::NewJob {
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
            judge(&call, site, profile.as_ref(), request, detail, &mut plan)?;
        } else {
            judge(call, site, profile.as_ref(), request, detail, &mut plan)?;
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
    detail: Detail,
    plan: &mut Plan,
) -> Result<(), Failure> {
    match profile {
        Some(profile) => apply_policy(call, site, profile, &request, detail, plan)?,
        None if detail == Detail::Everything => {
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
    detail: Detail,
    plan: &mut Plan,
) -> Result<(), Failure> {
    let policy = site.shared_policy(profile)?;
    let context = job::Context { call, request, profile, policy: &policy, detail };
    let mut defaults = if request.is_whole { fill::defaults(context)? } else { Vec::new() };
    defaults.retain(|default| !job_environment::passes_token_on(call, default));
    checks::run(context, &defaults, detail, &mut plan.findings)?;
    job_environment::let_steps_inherit(call, request, &defaults, plan);
    plan.added.extend(defaults);
    plan.help = policy.help.clone();
    Ok(())
}
