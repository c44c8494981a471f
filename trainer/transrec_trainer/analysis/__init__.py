"""What the attention and the relation vectors of a TransRec model have learned."""
