//! The command line under the name that makes it `kubectl moorline`.

fn main() -> std::process::ExitCode {
    moorline::main()
}
