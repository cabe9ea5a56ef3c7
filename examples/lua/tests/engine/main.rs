mod closing;
mod files;
mod level;
mod mistakes;
mod nodes;
mod reloads;
