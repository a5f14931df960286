fn main() -> std::process::ExitCode {
    paac::run(&Vec::from_iter(std::env::args_os())).into()
}
