default_model: offline/rules
decision_model: offline/word-match
