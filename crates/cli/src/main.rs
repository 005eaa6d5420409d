fn main() -> std::process::ExitCode {
    rebalance_sim::main()
}
