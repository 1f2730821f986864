//! Native processes.
