//! Tests of this area, one file for each behaviour.
