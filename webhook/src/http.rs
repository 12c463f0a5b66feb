//! The routes. Each decodes a review, asks for an answer, and encodes it.
//!
//! An answer that says anything about the fleet needs the token in its path. The hooks that fail closed have none, since
//! the API server puts their URL into the error that any user may get. Those answer from the request alone.

use std::sync::Arc;
use std::time::Instant;

use axum::Router;
use axum::body::Body;
use axum::extract::{Path, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::post;

use crate::app::App;
use crate::hooks::{GATE, MUTATE, PAUSES, VALIDATE};
use crate::review::{Answer, Operation, Request, Subject};
use crate::{bindings, gates, namespaces, policies, works};

#[derive(Clone, Copy, PartialEq)]
enum Hook {
    Mutate,
    Validate,
    Gate,
    Pauses,
}

pub fn router(app: Arc<App>) -> Router {
    let mut router = Router::new();
    for (path, hook) in [(GATE, Hook::Gate), (PAUSES, Hook::Pauses)] {
        let answer = move |State(app): State<Arc<App>>, body: Body| async move { review(&app, hook, body).await };
        router = router.route(&format!("/{path}"), post(answer));
    }
    for (path, hook) in [(MUTATE, Hook::Mutate), (VALIDATE, Hook::Validate)] {
        let with = move |State(app), Path(token): Path<String>, body| guarded(app, Some(token), hook, body);
        let without = move |State(app), body| guarded(app, None, hook, body);
        router = router.route(&format!("/{path}/{{token}}"), post(with)).route(&format!("/{path}"), post(without));
    }
    router.with_state(app)
}

async fn guarded(app: Arc<App>, token: Option<String>, hook: Hook, body: Body) -> Response {
    if app.access.admits(token.as_deref()) {
        return review(&app, hook, body).await;
    }
    app.metrics.reviewed(hook.name(), "unauthorized", std::time::Duration::ZERO);
    (StatusCode::FORBIDDEN, "the path lacks the token that is in the webhook configuration\n").into_response()
}

impl Hook {
    fn name(self) -> &'static str {
        if matches!(self, Self::Mutate | Self::Gate) { "mutate" } else { "validate" }
    }
}

async fn review(app: &App, hook: Hook, body: Body) -> Response {
    let (started, name) = (Instant::now(), hook.name());
    let rejected = |status: StatusCode, why: String| {
        app.metrics.reviewed(name, "malformed", started.elapsed());
        (status, format!("{why}\n")).into_response()
    };
    let (body, _room) = match app.bodies.read(body).await {
        Ok(read) => read,
        Err((status, why)) => return rejected(status, why.into()),
    };
    let request = match Request::parse(&body) {
        Ok(request) => request,
        Err(why) => return rejected(StatusCode::BAD_REQUEST, why),
    };
    let is_delete = request.operation == Operation::Delete;
    let answer = match (hook, request.subject()) {
        // An uninstall suspends what the gates hold before it takes this hook away.
        (Hook::Gate, Subject::Work) => gates::enforce(&request),
        _ if app.is_uninstalled() => Ok(Answer::default()),
        (Hook::Validate, Subject::Work) if is_delete => Box::pin(works::deleted(app, &request)).await,
        (Hook::Validate, Subject::Namespace) if is_delete => Box::pin(namespaces::deleted(app, &request)).await,
        (Hook::Validate, Subject::Binding) if is_delete => Box::pin(bindings::deleted(app, &request)).await,
        (Hook::Pauses | Hook::Validate, Subject::Binding) => bindings::unpaused(&request),
        (Hook::Mutate, Subject::Work) => Box::pin(gates::born(app, &request)).await,
        (Hook::Mutate, Subject::Binding) => Box::pin(bindings::mutate(app, &request)).await,
        (Hook::Mutate, Subject::Policy | Subject::Override) => policies::mutate(app, &request),
        (Hook::Validate, Subject::Policy | Subject::Override) => policies::validate(app, &request).await,
        _ => Ok(Answer::default()),
    };
    let verdict = answer.as_ref().map_or("unchecked", Answer::verdict);
    let answer = answer.unwrap_or_else(|why| {
        tracing::warn!(hook = name, why, "let through unchecked");
        Answer::warning([format!("not checked: {why}")])
    });
    app.metrics.reviewed(name, verdict, started.elapsed());
    ([(header::CONTENT_TYPE, "application/json")], request.respond(&answer)).into_response()
}
