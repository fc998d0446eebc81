"""A pool of workers that run content-addressed jobs, handed out over MQTT."""
