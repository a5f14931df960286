fn main() -> std::process::ExitCode {
    paac::run()
}
