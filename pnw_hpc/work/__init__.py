"""Jobs, the bench on which a rank does them, and the crew that they are handed to. Nothing here knows of MPI."""
