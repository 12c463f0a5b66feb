//! The two routes. Each decodes a review, asks for an answer, and encodes it.

use std::sync::Arc;
use std::time::Instant;

use axum::Router;
use axum::body::Body;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::post;

use crate::app::App;
use crate::review::{Answer, Request, Subject};
use crate::{bindings, policies};

#[derive(Clone, Copy)]
enum Hook {
    Mutate,
    Validate,
}

pub fn router(app: Arc<App>) -> Router {
    let route =
        |hook: Hook| post(move |State(app): State<Arc<App>>, body: Body| async move { review(&app, hook, body).await });
    Router::new().route("/mutate", route(Hook::Mutate)).route("/validate", route(Hook::Validate)).with_state(app)
}

async fn review(app: &App, hook: Hook, body: Body) -> Response {
    let (started, name) = (Instant::now(), if matches!(hook, Hook::Mutate) { "mutate" } else { "validate" });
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
    let answer = match (hook, request.subject()) {
        _ if app.is_uninstalled() => Ok(Answer::default()),
        (_, Subject::Other) => Ok(Answer::default()),
        (Hook::Mutate, Subject::Binding) => Box::pin(bindings::mutate(app, &request)).await,
        (Hook::Validate, Subject::Binding) => Box::pin(bindings::validate(app, &request)).await,
        (Hook::Mutate, _) => policies::mutate(app, &request),
        (Hook::Validate, _) => policies::validate(app, &request).await,
    };
    let verdict = answer.as_ref().map_or("unchecked", Answer::verdict);
    let answer = answer.unwrap_or_else(|why| {
        tracing::warn!(hook = name, why, "let through unchecked");
        Answer::warning([format!("not checked: {why}")])
    });
    app.metrics.reviewed(name, verdict, started.elapsed());
    ([(header::CONTENT_TYPE, "application/json")], request.respond(&answer)).into_response()
}
