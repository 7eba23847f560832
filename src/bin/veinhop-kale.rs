fn main() -> std::process::ExitCode {
    veinhop::command::kale::main()
}
