"""What the dock computes, and the threads that it computes on."""
