//! The two routes. Each decodes a review, asks for an answer, and encodes it.

use std::sync::Arc;
use std::time::Instant;

use axum::Router;
use axum::body::{Body, HttpBody};
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::post;

use crate::app::App;
use crate::review::{Answer, Request, Subject};
use crate::{bindings, policies};

/// An update carries two objects, and the API server takes each up to 3 MiB.
const LARGEST_REVIEW: usize = 8 << 20;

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
    let too_large =
        || rejected(StatusCode::PAYLOAD_TOO_LARGE, "the review is cut short, or over the limit of 8 MiB".into());
    if body.size_hint().lower() > 2 * LARGEST_REVIEW as u64 {
        // One that is only just too large is read, or its sender would see a broken pipe and not this message.
        return too_large();
    }
    let Ok(body) = axum::body::to_bytes(body, LARGEST_REVIEW).await else { return too_large() };
    let request = match Request::parse(&body) {
        Ok(request) => request,
        Err(why) => return rejected(StatusCode::BAD_REQUEST, why),
    };
    let answer = match (hook, request.subject()) {
        _ if app.is_uninstalled() => Ok(Answer::default()),
        (_, Subject::Other) => Ok(Answer::default()),
        (Hook::Mutate, Subject::Binding) => Box::pin(bindings::mutate(app, &request)).await,
        (Hook::Validate, Subject::Binding) => bindings::validate(&request),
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
