//! Runs the command lines that a user would: `kubectl`, `helm` and `moorline`, pointed at the bed unless they say so.

use std::path::Path;
use std::process::Stdio;

use anyhow::{Context, Result, ensure};
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

use super::api::mentions;
use super::fleet::Fleet;
use super::object::Object;
use super::processes::PROXY_VARIABLES;
use crate::wait;

/// A command that has not run yet.
pub struct Shell {
    command: Command,
    input: Vec<u8>,
}

/// A command that has ended.
pub struct Output {
    line: String,
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Shell {
    /// `program` with `words` split at white space, run in the bed's folder as Karmada's administrator.
    pub fn new(fleet: &Fleet, program: &Path, words: &str) -> Self {
        let folder = &fleet.servers.folder;
        let mut command = Command::new(program);
        command.args(words.split_whitespace()).current_dir(folder).env("KUBECONFIG", &fleet.kubeconfig);
        for home in ["KUBECACHEDIR", "HELM_CACHE_HOME", "HELM_CONFIG_HOME", "HELM_DATA_HOME"] {
            command.env(home, folder.join("cache"));
        }
        for variable in PROXY_VARIABLES {
            command.env_remove(variable);
        }
        Self { command, input: Vec::new() }
    }

    /// `program` with `words`, in the user's own environment.
    pub fn outside(program: &Path, words: &str) -> Self {
        let mut command = Command::new(program);
        command.args(words.split_whitespace());
        Self { command, input: Vec::new() }
    }

    /// One of the Kubernetes programs.
    pub fn tool(fleet: &Fleet, name: &str, words: &str) -> Self {
        Self::new(fleet, &fleet.servers.tools.program(name), words)
    }

    pub fn path(mut self, path: &Path) -> Self {
        self.command.arg(path);
        self
    }

    pub fn env(mut self, key: &str, value: &str) -> Self {
        self.command.env(key, value);
        self
    }

    pub fn input(mut self, bytes: impl Into<Vec<u8>>) -> Self {
        self.input = bytes.into();
        self
    }

    /// Feeds the objects to standard input, as a YAML stream.
    pub fn objects(self, objects: &[&Object]) -> Self {
        self.input(yaml(objects))
    }

    pub async fn run(mut self) -> Result<Output> {
        let command = self.command.as_std();
        let program = Path::new(command.get_program()).file_name().unwrap_or_default();
        let words: Vec<_> =
            [program].into_iter().chain(command.get_args()).map(|word| word.to_string_lossy()).collect();
        let line = words.join(" ");
        self.command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
        let mut child = self.command.spawn().with_context(|| format!("cannot run `{line}`"))?;
        let mut stdin = child.stdin.take().context("no standard input")?;
        // A command may well exit without reading its input.
        tokio::spawn(async move { stdin.write_all(&self.input).await });
        let output = tokio::time::timeout(wait::LONG_PATIENCE, child.wait_with_output()).await;
        let output = output.with_context(|| format!("`{line}` did not end"))??;
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Ok(Output { line, code: output.status.code(), stdout: text(&output.stdout), stderr: text(&output.stderr) })
    }

    /// Runs the command, which must end with `code`.
    pub async fn exits(self, code: i32) -> Result<Output> {
        let output = self.run().await?;
        let Output { line, stdout, stderr, .. } = &output;
        ensure!(output.code == Some(code), "`{line}` exited with {:?}, not {code}:\n{stdout}{stderr}", output.code);
        Ok(output)
    }

    pub async fn ok(self) -> Result<Output> {
        self.exits(0).await
    }
}

impl Output {
    /// Succeeds if the two streams together have all of `words`.
    pub fn says(&self, words: &[&str]) -> Result<()> {
        mentions(&format!("{}{}", self.stdout, self.stderr), words).with_context(|| format!("`{}`", self.line))
    }

    pub fn json(&self) -> Result<Object> {
        let parsed = serde_json::from_str(&self.stdout);
        Ok(Object(parsed.with_context(|| format!("`{}` printed no JSON: {}", self.line, self.stdout))?))
    }
}

/// The objects as a stream of YAML documents in block style.
pub fn yaml(objects: &[&Object]) -> String {
    let document = |object: &&Object| serde_saphyr::to_string(&object.0).unwrap_or_else(|_| format!("{}\n", object.0));
    objects.iter().map(document).collect::<Vec<_>>().join("---\n")
}
