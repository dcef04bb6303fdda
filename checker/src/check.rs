//! Chooses the model, and runs it.

use crate::analysis::Findings;
use crate::event::{Guarantee, Model, Outcome};
use crate::history::{Call, Datum, ELLE_IS_NOT_CHECKED, Function, History, is_elle_step};
use crate::linear::{self, Kv, Register, Specification};
use crate::text::shorten;
use crate::{Analysis, InputError, Options, app, log, queue};

const LOG_OPERATIONS: [&str; 5] = ["send", "poll", "txn", "assign", "subscribe"];

/// The built-in models, with the operations of each.
const MODELS: [(Model, &[&str]); 5] = [
    (Model::Log, &LOG_OPERATIONS),
    (Model::Queue, &queue::OPERATIONS),
    (Model::Register, &Register::OPERATIONS),
    (Model::Kv, &Kv::OPERATIONS),
    (Model::App, &LOG_OPERATIONS),
];

/// Checks a history against a built-in model.
///
/// The model and the guarantee come from `options`, or else the header, or else the operations.
///
/// # Errors
/// If an operation makes no sense in that model.
pub fn check(history: &History, options: &Options) -> Result<Analysis, InputError> {
    let model = options.model.unwrap_or_else(|| implied_model(history));
    let Some((_, operations)) = MODELS.iter().find(|(it, _)| *it == model) else {
        return Err(InputError::new("a custom model needs a program that calls `check_with`"));
    };
    let hint = format!("the {model} model has {}", operations.join(", "));
    refuse_unknown(history, |name| operations.contains(&name), &hint)?;
    let guarantee = guarantee(history, model, options);
    let is_guessed = options.model.is_none() && history.header.is_none();
    if is_guessed {
        refuse_elle_transactions(history)?;
    }
    refuse_changed_writes(history)?;
    let mut conclusion = match model {
        Model::Queue => queue::check(history, options),
        Model::Register => linear::check(history, &Register::new(history)?, options),
        Model::Kv => linear::check(history, &Kv::new(&history.calls), options),
        Model::App => app::check(history, guarantee, options),
        _ => log::check(history, guarantee, options),
    }?;
    let is_observation = |call: &Call| {
        call.outcome == Outcome::Ok && matches!(&*call.function, "read" | "get" | "cas")
    };
    if matches!(model, Model::Register | Model::Kv) && !history.calls.iter().any(is_observation) {
        conclusion.reasons.push("nothing was read successfully".into());
    }
    if is_guessed && let Some(read) = read_that_does_not_fit(history, model)? {
        conclusion.findings = Findings::new(options);
        conclusion.reasons.push(format!(
            "nothing like the value read on line {} is ever written, so this may be no history of \
             the {model} model; name the model to check it as one",
            history.line(history.op(read.op).completed)
        ));
    }
    Ok(conclusion.into_analysis(history, model, guarantee))
}

/// Checks that a history is linearizable, by a model of the caller's own.
///
/// # Errors
/// If `specification` refuses an operation, or one has a name that belongs to the log model.
pub fn check_with(
    history: &History,
    specification: &impl Specification,
    options: &Options,
) -> Result<Analysis, InputError> {
    let hint = "that name belongs to the log model";
    refuse_unknown(history, |name| !LOG_OPERATIONS.contains(&name), hint)?;
    let conclusion = linear::check(history, specification, options)?;
    Ok(conclusion.into_analysis(history, Model::Custom, guarantee(history, Model::Custom, options)))
}

/// The model that the header names, or else that of the first operation.
pub(crate) fn implied_model(history: &History) -> Model {
    let of_name =
        |name| MODELS.iter().find(|(_, operations)| operations.contains(&name)).map(|it| it.0);
    let of_operations = || history.functions().find_map(|(_, name)| of_name(name));
    history.header.as_ref().map(|header| header.model).or_else(of_operations).unwrap_or(Model::Log)
}

/// Many models have a `read` or a `get`, so a guess from those names must fit the values too.
fn read_that_does_not_fit(history: &History, model: Model) -> Result<Option<&Call>, InputError> {
    let calls = &history.calls;
    Ok(match model {
        Model::Register => Register::new(history)?.read_of_another_shape(calls),
        Model::Kv if !calls.iter().any(Call::is_write) => {
            calls.iter().find(|call| call.outcome == Outcome::Ok && call.result != Datum::Nil)
        }
        _ => None,
    })
}

fn guarantee(history: &History, model: Model, options: &Options) -> Guarantee {
    let default =
        if model == Model::Queue { Guarantee::AtLeastOnce } else { Guarantee::ExactlyOnce };
    options.guarantee.or(history.header.as_ref().map(|header| header.guarantee)).unwrap_or(default)
}

/// `crash` is known to every model: it is about the client, not the system.
fn refuse_unknown(
    history: &History,
    is_known: impl Fn(&str) -> bool,
    hint: &str,
) -> Result<(), InputError> {
    if history.calls.is_empty() && LOG_OPERATIONS.into_iter().all(&is_known) {
        return Ok(());
    }
    let unknown =
        history.functions().filter(|(op, name)| op.function != Function::Crash && !is_known(name));
    let Some((op, name)) = unknown.min_by_key(|(op, _)| op.invoked) else { return Ok(()) };
    Err(history.error(op.invoked, format!("unknown operation `{}`: {hint}", shorten(name, 60))))
}

fn refuse_changed_writes(history: &History) -> Result<(), InputError> {
    let is_changed = |call: &&Call| {
        call.is_write()
            && call.outcome == Outcome::Ok
            && call.result != Datum::Nil
            && call.result != call.argument
    };
    let Some(call) = history.calls.iter().find(is_changed) else { return Ok(()) };
    let cause = "the completion has another value than its invocation";
    Err(history.error(history.op(call.op).completed, cause))
}

/// Some of Jepsen's workloads call such a transaction a `read` or a `write`.
fn refuse_elle_transactions(history: &History) -> Result<(), InputError> {
    let is_step = |step: &Datum| {
        matches!(step, Datum::List(step) if step.len() == 3
            && step[0].as_text().is_some_and(|name| is_elle_step(name.as_bytes())))
    };
    let has_steps =
        |call: &&Call| matches!(&call.argument, Datum::List(it) if it.first().is_some_and(is_step));
    let Some(call) = history.calls.iter().find(has_steps) else { return Ok(()) };
    Err(history.error(history.op(call.op).invoked, ELLE_IS_NOT_CHECKED))
}
