fn main() -> std::process::ExitCode {
    veinhop::command::main()
}
