//! The command line under its own name.

fn main() -> std::process::ExitCode {
    moorline::main()
}
