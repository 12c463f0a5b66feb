mod distribute;
mod import;
