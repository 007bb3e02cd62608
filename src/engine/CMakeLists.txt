ballast_library(engine
  SOURCES background_fill.cc engine.cc expert_store.cc fill.cc lone_sequence.cc page_pool.cc rank.cc
    sampler.cc scheduler.cc shaper.cc share_keeper.cc speculation.cc stager.cc
  USES ballast_cluster hwy::hwy_contrib)
