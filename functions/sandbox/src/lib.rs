//! Runs plugins and model-written code in QuickJS.
