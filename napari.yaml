name: napari-moran
display_name: Moran
contributions:
  commands:
    - id: napari-moran.read
      title: Open a microscope image or an annotation
      python_name: napari_moran.widgets.dropping:get_reader
    - id: napari-moran.segmentation
      title: Moran Segmentation
      python_name: napari_moran.widgets.segmentation.dock:SegmentationDock
    - id: napari-moran.detection
      title: TIRF Cluster Detection
      python_name: napari_moran.widgets.detection.dock:DetectionDock
    - id: napari-moran.comparison
      title: Compare with Annotations
      python_name: napari_moran.widgets.comparison.dock:ComparisonDock
    - id: napari-moran.ranking
      title: SimMolCC Ranking
      python_name: napari_moran.widgets.ranking.dock:RankingDock
    - id: napari-moran.colocalization
      title: Colocalization
      python_name: napari_moran.widgets.colocalization.dock:ColocalizationDock
    - id: napari-moran.tracking
      title: Cluster Tracking
      python_name: napari_moran.widgets.tracking.dock:TrackingDock
    - id: napari-moran.measuring
      title: Measure Labels
      python_name: napari_moran.widgets.measuring.dock:MeasuringDock
    - id: napari-moran.batch
      title: Batch
      python_name: napari_moran.widgets.batch.dock:BatchDock
    - id: napari-moran.sample_synapses
      title: Synapses in two channels
      python_name: napari_moran.widgets.sample_data:synapses
    - id: napari-moran.sample_foci
      title: Foci in nuclei
      python_name: napari_moran.widgets.sample_data:foci
    - id: napari-moran.sample_moving_clusters
      title: Moving clusters
      python_name: napari_moran.widgets.sample_data:moving_clusters
    - id: napari-moran.sample_puncta
      title: Puncta on uneven tissue
      python_name: napari_moran.widgets.sample_data:puncta
    - id: napari-moran.sample_discs
      title: Discs in noise
      python_name: napari_moran.widgets.sample_data:discs
    - id: napari-moran.sample_nuclei
      title: Nuclei in 3-D
      python_name: napari_moran.widgets.sample_data:nuclei
    - id: napari-moran.sample_tirf_cell
      title: TIRF cell
      python_name: napari_moran.widgets.sample_data:tirf_cell
    - id: napari-moran.sample_tirf_movie
      title: TIRF movie
      python_name: napari_moran.widgets.sample_data:tirf_movie
    - id: napari-moran.sample_stained_tissue
      title: DAB-stained glands (real)
      python_name: napari_moran.widgets.sample_data:stained_tissue
    - id: napari-moran.sample_microaneurysms
      title: Dark spots on a retina (real)
      python_name: napari_moran.widgets.sample_data:microaneurysms
  widgets:
    - {command: napari-moran.segmentation, display_name: Moran Segmentation, tabify: true}
    - {command: napari-moran.detection, display_name: TIRF Cluster Detection, tabify: true}
    - {command: napari-moran.comparison, display_name: Compare with Annotations, tabify: true}
    - {command: napari-moran.ranking, display_name: SimMolCC Ranking, tabify: true}
    - {command: napari-moran.colocalization, display_name: Colocalization, tabify: true}
    - {command: napari-moran.tracking, display_name: Cluster Tracking, tabify: true}
    - {command: napari-moran.measuring, display_name: Measure Labels, tabify: true}
    - {command: napari-moran.batch, display_name: Batch, tabify: true}
  menus:
    napari/layers/segment:
      - command: napari-moran.segmentation
      - command: napari-moran.detection
    napari/layers/measure:
      - command: napari-moran.measuring
      - command: napari-moran.comparison
      - command: napari-moran.colocalization
    napari/layers/classify:
      - command: napari-moran.ranking
    napari/layers/track:
      - command: napari-moran.tracking
    napari/layers/data:
      - command: napari-moran.batch
  sample_data:
    - {command: napari-moran.sample_puncta, key: puncta, display_name: Puncta on uneven tissue}
    - {command: napari-moran.sample_foci, key: foci, display_name: Foci in nuclei}
    - {command: napari-moran.sample_moving_clusters, key: moving_clusters, display_name: Moving clusters}
    - {command: napari-moran.sample_discs, key: discs, display_name: Discs in noise}
    - {command: napari-moran.sample_nuclei, key: nuclei, display_name: Nuclei in 3-D}
    - {command: napari-moran.sample_tirf_cell, key: tirf_cell, display_name: TIRF cell}
    - {command: napari-moran.sample_tirf_movie, key: tirf_movie, display_name: TIRF movie}
    - {command: napari-moran.sample_synapses, key: synapses, display_name: Synapses in two channels}
    - {command: napari-moran.sample_stained_tissue, key: stained_tissue, display_name: DAB-stained glands (real)}
    - {command: napari-moran.sample_microaneurysms, key: microaneurysms, display_name: Dark spots on a retina (real)}
  readers:
    - command: napari-moran.read
      accepts_directories: true
      filename_patterns:
        ["*.tif", "*.tiff", "*.lsm", "*.stk", "*.btf", "*.tf8", "*.tf2", "*.png", "*.jpg", "*.jpeg",
         "*.nd2", "*.czi", "*.lif", "*.oib", "*.oif", "*.zarr",
         "*.roi", "*.zip", "*.csv", "*.tsv", "*.txt", "*.xls", "*.xml", "*.geojson", "*.json",
         "*.xlsx", "frame_[0-9]", "frame_[0-9][0-9]", "frame_[0-9][0-9][0-9]", "frame_[0-9][0-9][0-9][0-9]"]
