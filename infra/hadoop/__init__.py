"""The client's side of any Hadoop cluster: WebHDFS, YARN and Streaming jobs."""
