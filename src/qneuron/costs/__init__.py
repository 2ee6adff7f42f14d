"""What training minimises: the kinds of cost, their terms, and the reduction over the samples."""
