//! Gathers every finding about a new job, and lets the site adjust the built-in ones.

use super::conditions::{Holds, holds};
use super::job::{Context, Job};
use super::{Detail, limits, rule_checks, warnings};
use crate::failure::Failure;
use crate::findings::{Finding, Fix, Id, Severity};
use crate::lint;
use crate::request::{Request, Setting};
use crate::site::Rule;

/// `findings` comes with those about the route.
pub fn run(
    context: Context<'_>,
    defaults: &[Setting],
    detail: Detail,
    findings: &mut Vec<Finding>,
) -> Result<(), Failure> {
    let Context { call, request, policy, .. } = context;
    let jobs: Vec<Job<'_>> =
        request.components.iter().map(|asked| Job::new(context, asked, defaults)).collect();
    *findings = adjusted(std::mem::take(findings), &jobs)?;

    for ((job, asked), number) in
        jobs.iter().zip(&request.components).zip(1..).filter(|_| request.is_whole)
    {
        let mut own = adjusted(limits::findings(job), std::slice::from_ref(job))?;
        own.extend(rule_checks::findings(job, asked)?);
        for mut finding in own {
            if jobs.len() > 1 {
                finding = for_component(finding, number, request);
            }
            // A value that carries from one component to the next is at fault in each.
            if jobs.len() == 1 || !findings.contains(&finding) {
                findings.push(finding);
            }
        }
    }

    let raises_a_warning =
        |rule: &Rule| rule.severity == Some(Severity::Error) && rule.adjusts.is_some();
    if detail >= Detail::Warnings
        || findings.iter().any(Finding::is_error)
        || policy.rules.iter().any(raises_a_warning)
    {
        findings.extend(adjusted(warnings::of(call, request, defaults), &jobs)?);
    }
    if policy.is_lenient {
        let may_soften =
            |finding: &&mut Finding| !finding.id.built_in().is_some_and(Id::guards_the_route);
        findings
            .iter_mut()
            .filter(may_soften)
            .for_each(|finding| finding.severity = Severity::Warning);
    }
    findings.sort_by_key(|finding| finding.severity);
    Ok(())
}

/// On the command line, an added option would reach every section of the script.
fn for_component(mut finding: Finding, number: usize, request: &Request) -> Finding {
    if finding.source.is_none() {
        finding.message = format!("component {number}: {}", finding.message);
    }
    let section =
        request.script.as_ref().and_then(|script| script.directives.sections.get(number - 1));
    if let (Some(Fix::Add(word)), Some([first, ..])) = (&finding.fix, section.map(Vec::as_slice)) {
        finding.fix = Some(Fix::InsertLine(
            first.place.line,
            [b"#SBATCH ", lint::quoted(word).as_slice()].concat().into(),
        ));
    }
    finding
}

/// A finding with a rule of its id stays only if that rule holds for one of `jobs`.
fn adjusted(findings: Vec<Finding>, jobs: &[Job<'_>]) -> Result<Vec<Finding>, Failure> {
    let mut kept = Vec::new();
    for finding in findings {
        let Some(rule) = jobs
            .first()
            .zip(finding.id.built_in())
            .and_then(|(job, id)| job.context.policy.adjustment(id))
        else {
            kept.push(finding);
            continue;
        };
        for job in jobs {
            if holds(rule, job)? != Holds::Never {
                kept.push(Finding {
                    severity: rule.severity.unwrap_or(finding.severity),
                    advice: rule.message.clone(),
                    ..finding
                });
                break;
            }
        }
    }
    Ok(kept)
}
