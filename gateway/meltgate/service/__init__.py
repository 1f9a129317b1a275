"""The running gateway: threads, deadlines, lifetimes and recovery round the engine."""
