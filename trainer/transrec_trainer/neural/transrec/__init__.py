"""TransRec with p computed from the history: the paper's score and memory, trained with a sampled softmax."""
